# SSSE3 has the byte shuffle that looks up 16 pixels' colours at once.
CFLAGS = -O2 -fno-tree-slp-vectorize -fno-pie -Wall -I/usr/share/emulators $(if $(filter x86_64,$(shell uname -m)),-mssse3)

build/emulator: $(patsubst %.c,build/%.o,$(wildcard *.c))
	$(CC) -no-pie -o $@ $^ -lm

# These would merge the interpreter's many jumps into one, which predicts badly.
build/m68k.o: CFLAGS += -fno-gcse -fno-crossjumping

build/%.o: %.c $(wildcard *.h)
	mkdir -p build
	$(CC) $(CFLAGS) -c -o $@ $<
