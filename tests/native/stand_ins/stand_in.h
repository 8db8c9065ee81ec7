// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What takes the kernel's place in the daemon that tests/native runs. kernel.py is the other end.
 * The two share the directory that STAND_IN_DIRECTORY names, which holds:
 *
 *   events    a datagram socket, on which every process tells the test what has happened
 *   clock     how far the clocks are from the true time
 *   fake-*    a listening socket for each lane whose workers are to be fakes
 *   counts    how many KeyUpdates kTLS has received
 *   hung      a line for each call that is to hang, as hangs.c describes
 *   no-destroy  while it exists, the kernel cannot close a connection
 *   keys/     a file for each key and keyring, named by its serial
 *   sockets/  a symbolic link for each live connection, named by its cookie
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* These declare the replacement and the original of a function that meson.build lists. */
#define STAND_IN(name) __typeof__(name) stand_in_##name __asm__("__wrap_" #name)
#define REAL(name) __typeof__(name) real_##name __asm__("__real_" #name)

char *stand_in_path(const char *name);
bool stand_in_is_child(void);

/* An event is a kind and "name=value" fields, each of which ends in a NUL. */
GString *event_new(const char *kind);
void event_add(GString *event, const char *name, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Frees @event. It works inside the sandbox too. Unless @fd is -1, the test learns its cookie. */
void event_send(GString *event, int fd);

/* From now on, sock_diag lists this socket. */
void sockets_add(int fd);
