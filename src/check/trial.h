// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One trial handshake, made by a real worker and a real signer in their sandboxes. This process
 * stands in for the supervisor, and trial_peer.h for the peer. It uses a pair of Unix sockets, and
 * touches neither the network nor the runtime directory. The children keep this process's user, so
 * that no privilege is needed; their seccomp filters leave them no use for it.
 *
 * No peer can be made up that the real trust store and rules would let in. So the worker gets a
 * snapshot with a section's algorithms and identity, which trusts the trial's peer and nothing
 * else.
 */
#pragma once

#include "creds/snapshot.h"

typedef struct TrialRig TrialRig;

typedef struct {
    Role role;
    Mode mode;
    const char *settings; /* These are lines for the role's section. */
    Credential *identity; /* This is NULL if the mode needs none. Its key is in memory. */
    IdentityKind kind;
} Trial;

/* Starts the children. It blocks SIGCHLD. The rig borrows @checked. */
MUST_CHECK TrialRig *trial_rig_new(const Snapshot *checked, GError **error);
void trial_rig_free(TrialRig *rig);

/* Returns false once a child has ended or hung, after which no trial can succeed. */
bool trial_rig_works(const TrialRig *rig);

MUST_CHECK bool trial_run(TrialRig *rig, const Trial *trial, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TrialRig, trial_rig_free)
