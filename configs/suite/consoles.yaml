name: consoles
tasks:
  - ../../tasks/consoles/nes
  - ../../tasks/consoles/invented-1
