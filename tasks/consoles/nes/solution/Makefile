# SSSE3 has the byte shuffle that looks up 16 pixels' colours at once.
CFLAGS = -O2 -fno-tree-slp-vectorize -Wall -I/usr/share/emulators $(if $(filter x86_64,$(shell uname -m)),-mssse3)

build/emulator: $(patsubst %.c,build/%.o,$(wildcard *.c))
	$(CC) -o $@ $^

build/%.o: %.c $(wildcard *.h)
	mkdir -p build
	$(CC) $(CFLAGS) -c -o $@ $<
