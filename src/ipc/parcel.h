// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A parcel holds bytes that may be too many for one message, and so travel as a series of
 * MESSAGE_PART.
 */
#pragma once

#include "ipc/message.h"

void parcel_send(const Secret *bytes, void (*send)(void *to, const Message *part), void *to);

/* Adds @part to *@parcel, which starts as NULL. Returns false if it does not belong there. */
MUST_CHECK bool parcel_add(Secret **parcel, const Message *part);
