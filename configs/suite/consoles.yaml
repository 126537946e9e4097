name: consoles
tasks:
  - ../../tasks/consoles/invented-1
