// SPDX-License-Identifier: GPL-2.0-or-later
#include "kernel/capability.h"

#include <sys/syscall.h>
#include <unistd.h>

bool capability_is_held(unsigned capability)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}
