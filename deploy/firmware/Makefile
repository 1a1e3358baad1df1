# Needs: apt install gcc-avr avr-libc arduino-core-avr avrdude. The Arduino IDE builds the same sketch.
#   make                               build
#   make upload PORT=/dev/ttyACM0      load it into an Uno or Nano
# Add SKETCH=gates for the small one that `protocol: text` speaks to; ACTIVE_LOW=1 for outputs that switch on at LOW.
SKETCH ?= beltsort
ACTIVE_LOW ?= 0
BUILD ?= build
NAME = $(SKETCH)-$(ACTIVE_LOW)
ARDUINO ?= /usr/share/arduino/hardware/arduino/avr
CORE = $(ARDUINO)/cores/arduino
CORE_FILES = main.cpp HardwareSerial.cpp HardwareSerial0.cpp Print.cpp abi.cpp \
             wiring.c wiring_digital.c WInterrupts.c hooks.c
FLAGS = -mmcu=atmega328p -DF_CPU=16000000L -DARDUINO=10819 -DDECIMAL_DIG=__DECIMAL_DIG__ \
        -O2 -flto -ffunction-sections -fdata-sections -I$(CORE) -I$(ARDUINO)/variants/standard
CXX_FLAGS = $(FLAGS) -std=gnu++11 -fno-exceptions -fno-threadsafe-statics

$(BUILD)/$(NAME).elf: $(BUILD)/$(NAME).o $(CORE_FILES:%=$(BUILD)/%.o)
	avr-gcc $(FLAGS) -Wl,--gc-sections -o $@ $^
	avr-size $@

$(BUILD)/$(NAME).o: $(SKETCH)/$(SKETCH).ino | $(BUILD)
	avr-g++ $(CXX_FLAGS) -DACTIVE_LOW=$(ACTIVE_LOW) -Wall -Wextra -Werror -x c++ -c -o $@ $<

$(BUILD)/%.cpp.o: $(CORE)/%.cpp | $(BUILD)
	avr-g++ $(CXX_FLAGS) -c -o $@ $<

$(BUILD)/%.c.o: $(CORE)/%.c | $(BUILD)
	avr-gcc $(FLAGS) -c -o $@ $<

$(BUILD):
	mkdir -p $@

.PHONY: upload
upload: $(BUILD)/$(NAME).elf
	avrdude -p atmega328p -c arduino -b 115200 -P $(PORT) -U flash:w:$<:e
