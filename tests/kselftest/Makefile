# SPDX-License-Identifier: GPL-2.0-or-later
# Each program prints TAP, and needs root and a loaded kdtls.

TESTS := attach batches calls events handover known listener migrate mutate races records rekey tunnel upcall
CFLAGS := -O2 -g -Wall -Werror -pthread $(shell cat compile_flags.txt)

all: $(TESTS:%=$(OUTPUT)/%)

$(OUTPUT)/%.o: %.c $(wildcard *.h) $(wildcard ../../src/kdtls/uapi/*.h)
	$(CC) $(CFLAGS) -c -o $@ $<

$(TESTS:%=$(OUTPUT)/%): %: %.o $(OUTPUT)/link.o $(OUTPUT)/wire.o
	$(CC) $(CFLAGS) -o $@ $^ -lgnutls $(LDLIBS)

$(OUTPUT)/listener $(OUTPUT)/upcall: $(OUTPUT)/daemon.o
$(OUTPUT)/listener $(OUTPUT)/tunnel $(OUTPUT)/upcall: LDLIBS := -lnl-genl-3 -lnl-3 -lkeyutils
