// SPDX-License-Identifier: GPL-2.0-or-later
/* Converts addresses from sockets and from text, and back to text. */
#include "base/address.h"

#include <arpa/inet.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>

#define IPV4_OFFSET 12

static void set_ipv4(Address *address, struct in_addr ip)
{
    address->ip = (struct in6_addr){ .s6_addr = { [10] = 0xff, [11] = 0xff } };
    memcpy(&address->ip.s6_addr[IPV4_OFFSET], &ip, sizeof(ip));
}

bool address_from_sockaddr(Address *address, const struct sockaddr_storage *sockaddr)
{
    const struct sockaddr_in *v4 = (const struct sockaddr_in *)sockaddr;
    const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)sockaddr;

    switch (sockaddr->ss_family) {
    case AF_INET:
        set_ipv4(address, v4->sin_addr);
        address->port = ntohs(v4->sin_port);
        return true;
    case AF_INET6:
        address->ip = v6->sin6_addr;
        address->port = ntohs(v6->sin6_port);
        return true;
    default:
        return false;
    }
}

bool address_parse(Address *address, const char *text)
{
    size_t length = strlen(text);
    bool bracketed = length > 2 && text[0] == '[' && text[length - 1] == ']';
    g_autofree char *bare = bracketed ? g_strndup(text + 1, length - 2) : g_strdup(text);
    struct in_addr v4;

    address->port = 0;
    if (inet_pton(AF_INET, text, &v4) == 1) {
        set_ipv4(address, v4);
        return true;
    }
    bare[strcspn(bare, "%")] = '\0';
    return inet_pton(AF_INET6, bare, &address->ip) == 1;
}

bool address_is_known(const Address *address)
{
    return !IN6_IS_ADDR_UNSPECIFIED(&address->ip);
}

bool address_is_ipv4(const Address *address)
{
    return IN6_IS_ADDR_V4MAPPED(&address->ip);
}

AddressText address_host(const Address *address)
{
    AddressText out = { "" };

    if (address_is_ipv4(address))
        inet_ntop(AF_INET, &address->ip.s6_addr[IPV4_OFFSET], out.text, sizeof(out.text));
    else
        inet_ntop(AF_INET6, &address->ip, out.text, sizeof(out.text));
    return out;
}

AddressText address_text(const Address *address)
{
    AddressText out;

    snprintf(out.text, sizeof(out.text), address_is_ipv4(address) ? "%.45s:%u" : "[%.45s]:%u",
             address_host(address).text, address->port);
    return out;
}
