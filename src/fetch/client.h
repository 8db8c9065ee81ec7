// SPDX-License-Identifier: GPL-2.0-or-later
/* This process serves one connection from a daemon, or from tlshdctl. */
#pragma once

/* Takes @fd, and returns an exit status when the other end has gone. */
int client_serve(int fd);
