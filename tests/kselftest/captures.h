/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Datagrams that other implementations sent to themselves, captured with the keys of their
 * sessions: GnuTLS 3.8.9 (DTLS 1.2), and pion/dtls 4.0.2 and wolfSSL 5.9.2 (DTLS 1.3). The client
 * sends FIRST and SECOND. In DTLS 1.3 it then updates its keys, gets the server's ACK and sends
 * THIRD.
 */
#pragma once

#define FIRST "first"
#define SECOND "a second record, longer than two blocks"
#define THIRD "after the update"

FIXTURE_VARIANT_ADD(known, gnutls_aes_128_gcm){
    .version = KDTLS_1_2,
    .cipher = KDTLS_AES_128_GCM,
    .client = { .secret = "d1b134a2dd30e204d71b3e01b179e359", .iv = "39fd7951", .seq = 1 },
    .server = { .secret = "284406a737bd2cf9d2d9a48f49b06b55", .iv = "de476a0f", .seq = 1 },
    .first = "17fefd0001000000000001001d0001000000000001282528f69ab1b76a782c6059c90da360adc633"
             "7c91",
    .second = "17fefd0001000000000002003f0001000000000002da06edb6f1cf45491da466e0bbc66a173ad49b"
              "1aa20beb31e093363438bd2a81ce2a5ddf0cdde4ffc35f28b3b6305202fcf21e51aab88f",
};

FIXTURE_VARIANT_ADD(known, gnutls_aes_256_gcm){
    .version = KDTLS_1_2,
    .cipher = KDTLS_AES_256_GCM,
    .client = { .secret = "7a4c4f8f2807b594e5bb7c58ea16fb3bc8fb4a9a37527719fed263dbe1ed049a",
                .iv = "9166c278",
                .seq = 1 },
    .server = { .secret = "b5857492cbc9b113b0b215cdc0ff9f8a6cf2cc32443ec3de32453194aaf2033b",
                .iv = "5e649f6e",
                .seq = 1 },
    .first = "17fefd0001000000000001001d0001000000000001f1305d071d051819f66001dea5bf95c3a48148"
             "1db8",
    .second = "17fefd0001000000000002003f00010000000000026a86c5c0f46a8c5e2d14f145d89abd24ec3fd7"
              "8b4b41991e365b07c7a1f97b86191b42865c5dd73b7a5d66d1d68ad1af632d0abdb5f485",
};

FIXTURE_VARIANT_ADD(known, gnutls_chacha20_poly1305){
    .version = KDTLS_1_2,
    .cipher = KDTLS_CHACHA20_POLY1305,
    .client = { .secret = "e55c169e47b8c0142b27e3f7e8aa2312e1e3475f151451f44b655f1dc44054f3",
                .iv = "ec8ea5a5dcd3b292e9741d9d",
                .seq = 1 },
    .server = { .secret = "b6e5eaf7728b2ee22d55f4d732fba873f731ff811c46582319e0a9c40f5b7825",
                .iv = "208a38e8c0fa925ce09de7ca",
                .seq = 1 },
    .first = "17fefd000100000000000100159d7444818a6b514af3c68017059c0014532ec6ea62",
    .second = "17fefd00010000000000020037d8beac628119a44d5d957f5cfcb0ac2705a55bbd6b7aadda22c527"
              "ce037c839b95285d893109534336f21e0df538da6f93c88fdf2bb896",
};

FIXTURE_VARIANT_ADD(known, pion_aes_128_gcm){
.version = KDTLS_1_3, .cipher = KDTLS_AES_128_GCM,
.client = { .secret = "2c498c92d84b1cbf73fb1f02fbd530ca5dbc608f00a9f9cc6f70cc886194e779", .seq = 0, },
.server = { .secret = "ba6d0997add8bb98fcf69ebb321a17b17f92fd8354f8c96948306099388f6867", .seq = 1, },
.message_seq = 3,
.first = "2f951300163b62582cfc058ec58d971ecadf2efbe1be9e7bcca52c",
.second = "2fa5790038a051a88e778833a8feb8086c462d61b782e8489d213b220f8a67f2c7684681cb03f149" "2612ee06bb345c2eb2b1c047cb63c697b4d184546e",
.key_update = "2f2376001eb2560e4fe326b8d41a5afc4f640215f16c78156281b756d1905940cac399",
.ack = "2fbf6f00237eacde93f74dd95aeec3e6c070155e6369f944d85db0ec4aca7d94909fc395f952f33a",
.third = "2ce17e00214c65773b4f6df50a784077c6ef2b46b9f1fb90b4f031acdde6a8cdad94f5f3f73d",
};

FIXTURE_VARIANT_ADD(known, pion_aes_256_gcm){
.version = KDTLS_1_3, .cipher = KDTLS_AES_256_GCM,
.client = { .secret = "6ff917601efc539eb79935272073b6d43f1b0fb9c85416e65e772a485b975592229dd807203f95bd" "15315c5969ce6a40", .seq = 0, },
.server = { .secret = "762babbe75acb10af3095d667eb997064c83619efafc502e64d5d494a12c7b7d7e5247d2c45cacde" "03b75d05e5ae1834", .seq = 1, },
.message_seq = 3,
.first = "2f45b700160a0df0b7f84d26a0279bd519249cb144030315d54b57",
.second = "2fe7cc00388688fdc1dc590934a4b63358ec8e6e56a32a17f4afd292c682464e76c0db376adc8a8d" "0b07e6768c1d23702ba762f71e6ca589fe24ea38e2",
.key_update = "2f14f9001e5f67cfa2531a3cf1b10efe9e8826fe07489bbbdc8011288720e9e17e95c0",
.ack = "2f9a0000235e61eb4ed009a49048a9678bef329325315dfbe722f103581bf65da79415e21c315555",
.third = "2c84450021d0af5cd3dfc9126a85cbd7dfdac36101176cec8d2b6757efcadb6e179baf67381d",
};

FIXTURE_VARIANT_ADD(known, pion_chacha20_poly1305){
.version = KDTLS_1_3, .cipher = KDTLS_CHACHA20_POLY1305,
.client = { .secret = "5ffa7c09aeaf29d20229bc4d8bb98640dbc27c287d24a352b172ff2e1800e423", .seq = 0, },
.server = { .secret = "cbb9ec77eff83d51409ae954a98e4819803ecd0f5a47f90a67fb98a35823fc4d", .seq = 1, },
.message_seq = 3,
.first = "2f6f060016cd82ce96247ccc7e217c21172d34e4bd06fde862555c",
.second = "2fc79000381f920e38eaca78e6b901b9603100dbbb03fb05c30e6c236f5d3fe180097e4e5e254eed" "fa52ed8d8894adc2cff1eb29b98f5f8e5704bb67a0",
.key_update = "2f9995001e9eaf4d4096fa760c586bfa31a0fe2f03a7a446d48ae97f13f717a7d5c000",
.ack = "2fd272002397a43177e24c5ab9265cd7db5cea2936412b4d4a43b5ec61052a08ddc6a12dad6f013c",
.third = "2cc1d8002196a80ee68d317e20dff52c195cb41dbc46c3e371d46d0373d8ee2193df134ca701",
};

FIXTURE_VARIANT_ADD(known, pion_cid_aes_128_gcm){
.version = KDTLS_1_3, .cipher = KDTLS_AES_128_GCM,
.client = { .secret = "4711910069a7bd98edfeb4fe6f63db8184e1527b689334cc70fd8c5d32883a3c", .cid = "srv", .seq = 0, },
.server = { .secret = "dd1b8cfaa131e1aabc6a5b014e84257b3ed5466b3ad7de7b9ac1dabd1d5d1080", .cid = "client", .seq = 1, },
.message_seq = 3,
.first = "3f737276e8580016c0a5453d378bb3ec1fa3404e1e1d6afe3b6dd5c1d526",
.second = "3f7372760f0e0038a56d5537440ba4a3260673d0fc3fb9c8784afcffd303f52e9e5b0f6b28981d1d" "b99889bdf4491fbcfef613e047cfb0b13272b3cdb0edb176",
.key_update = "3f737276d0f5001e8067c205a28ca1d4d5d51d4554aeca68cef3297e5ec97020c672d7d4f398",
.ack = "3f636c69656e74b2640023002bc8ec99684f1d2f0011c767b98cb4d8da8a62f8fb210702b46bad16" "b17fe27e2704",
.third = "3c73727697f10021d21cd8f034cbfb4164f3b670fc6ea4d6283c5e5c033176d0ccf7079e6634f37f" "b8",
};

FIXTURE_VARIANT_ADD(known, wolfssl_chacha20_poly1305){
.version = KDTLS_1_3, .cipher = KDTLS_CHACHA20_POLY1305,
.client = { .secret = "23eec8b9880921fdb232a2443a1c1b1c26a6f40f7afb022fef7bb441f92a42b6", .seq = 1, },
.server = { .secret = "1c7a11532fec7142c72691744009df09da8a1655aac5acf7f42996224198b605", .seq = 3, },
.message_seq = 3, .request_peer = 1,
.first = "2f00cb0016eb27dcaf648a1ff1c4a7a725e8ba5c6e41e26af1e304",
.second = "2f6f2a00382cad4d7c745387bb4ec13f0b1c133b5e8bf594c5ef9589028729e528fb367733ddb995" "4522aad75226c4ae11e2717ebf1b08fb6218c0f2e3",
.key_update = "2f9238001ed31ee767a50aa9f7b3e8e9ca2a97facb8956cf48131062c1be026fa709eb",
.ack = "2f3955002399acfddf09b0538603518d5abdd8cf32367b61e845a11656e1d6460f0920cbb6cee635",
.third = "2c7e810021a74d9b31f0e39e86c744972a10c5629c680cc118114ccafea3f225f04a01f1d742",
};

FIXTURE_VARIANT_ADD(known, wolfssl_aes_128_ccm){
.version = KDTLS_1_3, .cipher = KDTLS_AES_128_CCM,
.client = { .secret = "161a37cb84cf6b93a8fac8a57825f5b5f9ffc6254074f7567d97fb16c27e2ce7", .seq = 1, },
.server = { .secret = "8ee711ed2e3252dc3be28e4bacde7b91423148922aea3d05822f05a8391dcced", .seq = 3, },
.message_seq = 3, .request_peer = 1,
.first = "2f741e001652f9206df0831adb17174842ae69080f78b68b97f8d5",
.second = "2f96620038aff0bee926d317265142072f4d4a72e77927e6a43f207025395bccc3d7d0ad4388e5f1" "3511dcf1a87b8703d6e878c16d59381c27f0bec424",
.key_update = "2f5707001ef7c54f9421b5a75b473219583eb6648a5833aca76a51f4ad684ef9984509",
.ack = "2f2a900023920602ecfb4797259405e4b0d0d48c2d6c22ec87b4b40ead3900e65b55f9f2c6d672fd",
.third = "2c4b1b0021af780917e7320135c053128d786854c2acfa52aa6f32c9f58b6b5527689cf8f2bb",
};
