#!/bin/bash
cp /solution/{Makefile,machine.c,units.h} .
