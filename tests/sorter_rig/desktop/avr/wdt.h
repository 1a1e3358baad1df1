#define wdt_enable(timeout)
#define wdt_reset()
