name: consoles
tasks:
  - ../../tasks/consoles/nes
  - ../../tasks/consoles/genesis
  - ../../tasks/consoles/invented-1
  - ../../tasks/consoles/invented-2
  - ../../tasks/consoles/invented-3
