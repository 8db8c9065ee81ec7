/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * This file has everything that differs between kernel versions. Linux 6.12 and
 * 7.3 are tested; the boundaries in between are approximate.
 */
#ifndef _KDTLS_COMPAT_H
#define _KDTLS_COMPAT_H

#include <crypto/aes.h>
#include <crypto/chacha.h>
#include <linux/module.h>
#include <linux/version.h>
#include <net/sock.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 12, 0)
#error "kdtls needs Linux 6.12 or later"
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 13, 0)
#define SKB_DROP_REASON_IP_TUNNEL_ECN SKB_DROP_REASON_IP_INHDR
#endif

/*
 * These are the parameters of rtnl_link_ops.newlink, and the namespace for the
 * sockets.
 */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 15, 0)
#define NEWLINK_PARAMETERS                                                     \
	struct net *link_net, struct net_device *dev, struct nlattr *tb[],     \
		struct nlattr *data[], struct netlink_ext_ack *extack
#define NEWLINK_NET link_net
#else
#define NEWLINK_PARAMETERS                                                     \
	struct net_device *dev, struct rtnl_newlink_params *params,            \
		struct netlink_ext_ack *extack
#define NEWLINK_NET rtnl_newlink_link_net(params)
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 16, 0)
struct chacha_state {
	u32 x[16];
};

#define chacha_init(state, key, iv) chacha_init_generic((state)->x, key, iv)
#define chacha20_block(state, out) chacha20_block((state)->x, out)
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 18, 0)
#define sk_drops_inc(sk) atomic_inc(&(sk)->sk_drops)
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 19, 0)
#define sockaddr_unsized sockaddr
#endif

/*
 * These encrypt one block of AES. Before 7.0 only crypto_cipher used the CPU's
 * support.
 */
#if LINUX_VERSION_CODE < KERNEL_VERSION(7, 0, 0)
#include <crypto/internal/cipher.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 13, 0)
MODULE_IMPORT_NS(CRYPTO_INTERNAL);
#else
MODULE_IMPORT_NS("CRYPTO_INTERNAL");
#endif

struct kdtls_aes {
	struct crypto_cipher *tfm;
};

static inline int kdtls_aes_init(struct kdtls_aes *aes, const u8 *key, u8 len)
{
	struct crypto_cipher *tfm = crypto_alloc_cipher("aes", 0, 0);

	if (IS_ERR(tfm))
		return PTR_ERR(tfm);
	aes->tfm = tfm;
	return crypto_cipher_setkey(tfm, key, len);
}

#define kdtls_aes_encrypt(aes, out, in)                                        \
	crypto_cipher_encrypt_one((aes)->tfm, out, in)
#define kdtls_aes_destroy(aes) crypto_free_cipher((aes)->tfm)
#else
struct kdtls_aes {
	struct aes_enckey key;
};

#define kdtls_aes_init(aes, raw, len) aes_prepareenckey(&(aes)->key, raw, len)
#define kdtls_aes_encrypt(aes, out, in) aes_encrypt(&(aes)->key, out, in)
#define kdtls_aes_destroy(aes) memzero_explicit(aes, sizeof(*(aes)))
#endif

#endif /* _KDTLS_COMPAT_H */
