// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An Address is an IP address and a port. IPv4 is held in its IPv6-mapped form, so one comparison
 * serves both.
 */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    struct in6_addr ip;
    uint16_t port;
} Address;

typedef struct {
    char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
} AddressText;

/* Returns false if @sockaddr is neither IPv4 nor IPv6. */
bool address_from_sockaddr(Address *address, const struct sockaddr_storage *sockaddr);

/* Reads an address literal. Brackets around IPv6, and its %zone, are allowed and dropped. */
bool address_parse(Address *address, const char *text);

/* Returns false for "::", which stands for an address that was not given. */
bool address_is_known(const Address *address);

bool address_is_ipv4(const Address *address);

/* Returns text such as "192.0.2.1" or "fd00::1". */
AddressText address_host(const Address *address);

/* Returns text such as "192.0.2.1:2049" or "[fd00::1]:2049". */
AddressText address_text(const Address *address);
