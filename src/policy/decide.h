// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The rules' verdict on a peer. A deny rule of any section that matches the peer refuses it. Then,
 * if the section that governs has allow rules, its own or else its role's, one must match.
 */
#pragma once

#include "config/config.h"
#include "policy/facts.h"

/* Whether any rule applies. @profiles is what config_matches() gave. */
bool decide_has_rules(const GPtrArray *profiles);

/* The kinds of claim that the rules look at. */
RuleKinds decide_kinds(const GPtrArray *profiles);

/* A peer must pass both. They fail with CAUSE_POLICY_DENIED. */
bool decide_deny(const GPtrArray *profiles, const Facts *facts, GError **error);
bool decide_allow(const GPtrArray *profiles, const Facts *facts, GError **error);

/* The profile whose allow rules, if it has any, count when @profile governs. */
const Profile *decide_allowing(const Profile *profile);

/* The pins that apply under @profile, or NULL. */
const RuleSet *decide_pins(const Profile *profile);
