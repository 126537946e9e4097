build/emulator: machine.c units.h
	mkdir -p build
	cc -O1 -I/usr/share/emulators -o $@ machine.c
