// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Decides whether the rules let a peer in. A deny rule of any section that matches the peer refuses
 * it. Then, if the section that governs has allow rules, its own or else its role's, one must
 * match.
 */
#pragma once

#include "config/config.h"
#include "policy/facts.h"

/* Returns whether any rule applies. @profiles is what config_matches() gave. */
bool decide_has_rules(const GPtrArray *profiles);

/* Returns the kinds of claim that the rules look at. */
RuleKinds decide_kinds(const GPtrArray *profiles);

/* A peer must pass both. They fail with CAUSE_POLICY_DENIED. */
bool decide_deny(const GPtrArray *profiles, const Facts *facts, GError **error);
bool decide_allow(const GPtrArray *profiles, const Facts *facts, GError **error);

/* Returns the profile whose allow rules, if it has any, count when @profile governs. */
const Profile *decide_allowing(const Profile *profile);

/* Returns the pins that apply under @profile, or NULL. */
const RuleSet *decide_pins(const Profile *profile);
