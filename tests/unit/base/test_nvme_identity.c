// SPDX-License-Identifier: GPL-2.0-or-later
/* The parser of NVMe's PSK identities. */
#include "base/nvme_identity.h"

static void test_both_versions(void)
{
    NvmeIdentity first = nvme_identity_parse("NVMe0R01 nqn.host nqn.disk");
    NvmeIdentity second = nvme_identity_parse("NVMe1G02 nqn.host nqn.disk AAECAw==");

    g_assert_true(first.is_well_formed && !first.is_generated && !first.uses_sha384);
    g_assert_true(second.is_well_formed && second.is_generated && second.uses_sha384);
    g_assert_cmpstr(second.host_nqn, ==, "nqn.host");
    g_assert_cmpstr(second.subsystem_nqn, ==, "nqn.disk");
}

static void test_malformed(void)
{
    static const char *const texts[] = {
        "",
        "NVMe",
        "client1",
        "NVMe1R01 nqn.host nqn.disk",
        "NVMe0R01 nqn.host nqn.disk AAECAw==",
        "NVMe2R01 nqn.host nqn.disk AAECAw==",
        "NVMe1X01 nqn.host nqn.disk AAECAw==",
        "NVMe1R03 nqn.host nqn.disk AAECAw==",
        "NVMe1R01 nqn.host  AAECAw==",
        "NVMe1R01 nqn.\nhost nqn.disk AAECAw==",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_assert_false(nvme_identity_parse(texts[i]).is_well_formed);
}

/* A deny rule must still find the NQN in an identity that is otherwise wrong. */
static void test_malformed_keeps_its_nqns(void)
{
    NvmeIdentity identity = nvme_identity_parse("NVMe9 nqn.host nqn.disk");

    g_assert_true(identity.has_nqns);
    g_assert_cmpstr(identity.host_nqn, ==, "nqn.host");
    g_assert_false(nvme_identity_parse("other nqn.host nqn.disk").has_nqns);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/nvme_identity/both_versions", test_both_versions);
    g_test_add_func("/nvme_identity/malformed", test_malformed);
    g_test_add_func("/nvme_identity/malformed_keeps_its_nqns", test_malformed_keeps_its_nqns);
    return g_test_run();
}
