#!/bin/bash
cp /solution/Makefile /solution/*.[ch] .
