# Needs: apt install gcc-avr avr-libc arduino-core-avr avrdude. The Arduino IDE builds the same sketch.
#   make                               build
#   make upload PORT=/dev/ttyACM0      load it into an Uno or Nano
BUILD ?= build
ARDUINO ?= /usr/share/arduino/hardware/arduino/avr
CORE = $(ARDUINO)/cores/arduino
CORE_FILES = main.cpp HardwareSerial.cpp HardwareSerial0.cpp Print.cpp abi.cpp \
             wiring.c wiring_digital.c WInterrupts.c hooks.c
FLAGS = -mmcu=atmega328p -DF_CPU=16000000L -DARDUINO=10819 -DDECIMAL_DIG=__DECIMAL_DIG__ \
        -O2 -flto -ffunction-sections -fdata-sections -I$(CORE) -I$(ARDUINO)/variants/standard
CXX_FLAGS = $(FLAGS) -std=gnu++11 -fno-exceptions -fno-threadsafe-statics

$(BUILD)/beltsort.elf: $(BUILD)/sketch.o $(CORE_FILES:%=$(BUILD)/%.o)
	avr-gcc $(FLAGS) -Wl,--gc-sections -o $@ $^
	avr-size $@

$(BUILD)/sketch.o: beltsort/beltsort.ino | $(BUILD)
	avr-g++ $(CXX_FLAGS) -Wall -Wextra -Werror -x c++ -c -o $@ $<

$(BUILD)/%.cpp.o: $(CORE)/%.cpp | $(BUILD)
	avr-g++ $(CXX_FLAGS) -c -o $@ $<

$(BUILD)/%.c.o: $(CORE)/%.c | $(BUILD)
	avr-gcc $(FLAGS) -c -o $@ $<

$(BUILD):
	mkdir -p $@

.PHONY: upload
upload: $(BUILD)/beltsort.elf
	avrdude -p atmega328p -c arduino -b 115200 -P $(PORT) -U flash:w:$<:e
