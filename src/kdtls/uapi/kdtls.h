/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * kdtls: DTLS records on a connected UDP socket. See kdtls(7).
 *
 * This interface is stable. Structures have one layout on every architecture,
 * hold numbers in host order and are passed with their exact size. Reserved
 * fields and undefined flags must be zero. Breaking these rules gives EINVAL.
 *
 * A socket moves one way through its states:
 *
 *   DETACHED --attach--> HANDSHAKE --KDTLS_TX and KDTLS_RX--> KEYED
 *                            `--a failed upcall--> FAILED <--'
 *
 * A KEYED socket fails when its session is killed, revoked, replaced or idle for
 * too long. See KDTLS_ERROR.
 *
 * Until it is KEYED, sends and receives get ENOTCONN unless they carry
 * KDTLS_MSG_HANDSHAKE. Once it is, each send makes one record and each receive
 * returns one.
 *
 * Record types travel as in kTLS, by the SOL_TLS control messages
 * TLS_SET_RECORD_TYPE and TLS_GET_RECORD_TYPE of <linux/tls.h>. The types are
 * application data (23) and alert (21); the module deals with the others. A
 * receive that meets an alert and has no room for the control message gets EIO
 * and leaves the alert queued.
 */
#ifndef _UAPI_KDTLS_H
#define _UAPI_KDTLS_H

#include <linux/types.h>

/*
 * The level of all options, on IPv4 and IPv6 sockets alike. It is IPPROTO_IP,
 * the one level at which a module can add options to a stock kernel.
 *
 * Every option gives ENOPROTOOPT while the module is not loaded. All but
 * KDTLS_ATTACH, KDTLS_UPCALL, KDTLS_START, KDTLS_INFO, KDTLS_ERROR and the
 * listener's give ENOTCONN on a socket that is DETACHED or FAILED. Only
 * KDTLS_UPCALL, KDTLS_START and KDTLS_LISTEN need privilege.
 */
#define SOL_KDTLS 0

/*
 * Marks a send or receive as handshake traffic: one raw datagram, as with plain
 * UDP. MSG_PEEK, MSG_TRUNC, MSG_DONTWAIT and poll() work. Marked sends get
 * EISCONN once KDTLS_TX is set, so that the library and the module never both
 * use a key; marked receives get it once KDTLS_RX is set.
 *
 * The value is MSG_SYN, which UDP ignores: check KDTLS_INFO first.
 */
#define KDTLS_MSG_HANDSHAKE 0x400

/*
 * Set, no value. Attaches kdtls for the rest of the socket's life. Datagrams
 * that the peer has already sent stay readable as handshake traffic.
 *
 * EOPNOTSUPP  not a UDP socket
 * ENOTCONN    not connected
 * EEXIST      already attached
 * EBUSY       corking, segmentation, GRO, SO_PEEK_OFF, encapsulation or a
 *             sockmap is in use
 */
#define KDTLS_ATTACH 0x6b6400

/*
 * Get, struct kdtls_upcall, which is read as well as written. Has tlshd shake
 * hands on a connected UDP or TCP socket, and waits for the result, whatever
 * O_NONBLOCK says; only a fatal signal ends the wait early. A UDP socket is
 * attached if need be and comes back KEYED; a TCP socket comes back with kTLS.
 * Needs CAP_NET_ADMIN in the initial user namespace.
 *
 * The handshake's status is the call's: 0, or -1 with errno set. These errors
 * leave the socket as it was:
 *
 * EPERM, EINVAL, and those of KDTLS_ATTACH
 * ENOKEY      a serial names no live key that the caller may view
 * EALREADY    the socket has keys or a ULP, or has made an upcall
 *
 * After any other, a UDP socket is FAILED and a TCP socket is shut down:
 *
 * ESRCH       no daemon listens in the socket's network namespace
 * EAGAIN      too many requests are waiting for the daemon
 * EPROTO      the daemon reported success but did not key the socket
 * EACCES, ETIMEDOUT, EOPNOTSUPP and others: the daemon's result
 */
#define KDTLS_UPCALL 0x6b6401

/* Get, struct kdtls_info. Works on any UDP or TCP socket: it is the probe. */
#define KDTLS_INFO 0x6b6402

/*
 * Set, struct kdtls_key. Each is set once (then EBUSY), in either order, with
 * the same version and cipher. Keys cannot be read back. ENOENT means that the
 * kernel lacks the cipher. When the second is set, the datagrams that are held
 * or still unread are opened as records.
 */
#define KDTLS_TX 0x6b6403
#define KDTLS_RX 0x6b6404

/*
 * Set, 1 to KDTLS_MAX_FINAL_FLIGHT bytes, before the socket is KEYED (then
 * EISCONN). For the side that sent the handshake's last message, which may have
 * been lost. When the peer repeats its own flight, the module answers with:
 *
 * DTLS 1.2  these bytes as one datagram: the flight's records, concatenated
 * DTLS 1.3  a new ACK record with these bytes as its body: the 16-bit length
 *           and the record numbers
 *
 * It answers at most every 100 ms, and for four minutes.
 */
#define KDTLS_FINAL_FLIGHT 0x6b6405
#define KDTLS_MAX_FINAL_FLIGHT 4096

/*
 * Set, no value, before KDTLS_RX (then EISCONN). Sets the first unread datagram
 * aside until the socket is KEYED; EAGAIN if there is none. Marked receives and
 * poll() move on to the next one. Held datagrams count against SO_RCVBUF, and
 * past half of it the datagram is dropped instead, with ENOBUFS.
 *
 * This keeps application data that overtakes the end of the handshake: read
 * each datagram with MSG_PEEK, then either hold it or read it again to drop it.
 * It is harmless to hold a datagram whose handshake or ACK records the library
 * has seen.
 */
#define KDTLS_HOLD 0x6b6406

/*
 * Set, int: 1 asks the peer to update its keys too, 0 does not. Starts a DTLS
 * 1.3 key update (EOPNOTSUPP for 1.2) and returns. Sends go on under the old
 * key until the peer acknowledges, when kdtls_info.tx_epoch rises. A call during
 * an update queues one more. The module also updates keys unasked, before the
 * cipher's limits.
 */
#define KDTLS_KEY_UPDATE 0x6b6407

/*
 * Get, int, once KEYED: the largest send that fits one record and the path MTU
 * as now known. A larger one gets EMSGSIZE, unless IP_MTU_DISCOVER says DONT or
 * OMIT. sendfile() and splice() are cut to this size.
 *
 * Set, int, 63 to KDTLS_MAX_RECORD: a further limit, padding included, for a
 * peer that negotiated smaller records.
 */
#define KDTLS_MAX_PAYLOAD 0x6b6408
#define KDTLS_MAX_RECORD 16384

/*
 * Set, struct kdtls_request. Like KDTLS_UPCALL on a UDP socket, with the same
 * errors, but it returns once the request is made. When the handshake is over,
 * poll() gives POLLOUT, or POLLERR and POLLHUP. Do not poll for POLLIN until
 * then, since the daemon's datagrams raise that.
 */
#define KDTLS_START 0x6b6409

/*
 * Set, struct kdtls_request, with the role KDTLS_ROLE_SERVER. Makes a bound,
 * unconnected UDP socket a listener for the rest of its life. Needs
 * CAP_NET_ADMIN in the initial user namespace, for this call alone. poll() gives
 * POLLIN while KDTLS_ACCEPT has a socket.
 *
 * EINVAL      the request is wrong, or the socket is unbound or connected
 * ENOKEY, EOPNOTSUPP, EBUSY as above
 */
#define KDTLS_LISTEN 0x6b640a

/*
 * Get, int, on a listener: a new descriptor, for a KEYED socket whose peer has
 * been accepted. It has FD_CLOEXEC, and the listener's O_NONBLOCK. The call never
 * waits, and gives EAGAIN if there is none.
 */
#define KDTLS_ACCEPT 0x6b640b

/*
 * Get, int: 0, or why the socket is FAILED. Reading does not clear it.
 *
 * EINPROGRESS   it has not failed, and KDTLS_START is still under way
 * ECONNABORTED  the session was killed or revoked
 * ECONNRESET    the peer has shaken hands anew, from the same address and port
 * ETIMEDOUT     the idle timeout has run out, or the handshake's has
 * others        the handshake's result
 *
 * If a session ends, every later send and receive fails with that error.
 */
#define KDTLS_ERROR 0x6b640c

/*
 * Get, struct kdtls_peer, once KEYED: what the handshake established. It is all
 * zero unless tlshd did the handshake, and sets this before the keys.
 */
#define KDTLS_PEER 0x6b640d

/*
 * Set, int, once KEYED: end the session when no authentic record has come for
 * this many milliseconds. 0, the default, means never.
 */
#define KDTLS_IDLE_TIMEOUT 0x6b640e

/*
 * Set, int, once KEYED, for a socket that has a Connection ID for receiving and
 * whose library has negotiated the return routability check (RFC 9853). The
 * value is the descriptor of a UDP socket on the same port, where datagrams from
 * unknown addresses arrive. From now on those with this socket's ID are taken
 * from there. Sending moves to a new address once the peer has answered there.
 *
 * EINVAL      there is no such ID, or the other socket has another port or family
 * EBUSY       the other socket has an encapsulation, or this was set already
 */
#define KDTLS_MIGRATE 0x6b640f

/*
 * Set, struct kdtls_key, before the socket is KEYED (then EISCONN). For a DTLS
 * 1.3 server: the client's handshake traffic secret, with epoch 2. For four
 * minutes the module then acknowledges each record that the client repeats, by
 * that record's own number. Some clients forget the numbers that
 * KDTLS_FINAL_FLIGHT has.
 */
#define KDTLS_HANDSHAKE_KEY 0x6b6410

/*
 * The next four are for the handshake daemon. While ClientHellos wait on a
 * listener, the module makes a request with KDTLS_REQUEST_GREET on a socket that
 * has no address. On that socket the daemon takes each datagram, and either
 * replies with a cookie or admits the sender. An admitted sender gets a socket of
 * its own, and a request with KDTLS_REQUEST_ADMITTED.
 *
 * KDTLS_REQUEST     Get, struct kdtls_request. It is all zero for a request that
 *                   came by KDTLS_UPCALL or from a kernel consumer.
 * KDTLS_NEXT_HELLO  Get, struct kdtls_hello; EAGAIN if none waits.
 * KDTLS_REPLY       Set, up to KDTLS_MAX_REPLY bytes: one datagram to the sender
 *                   of that hello.
 * KDTLS_ADMIT       Set: that sender's whole ClientHello as one record, which
 *                   its socket gets to read first. ENOBUFS if the backlog is full.
 *
 * Each hello allows one reply or one admission, and another gets EINVAL.
 */
#define KDTLS_REQUEST 0x6b6411
#define KDTLS_NEXT_HELLO 0x6b6412
#define KDTLS_REPLY 0x6b6413
#define KDTLS_ADMIT 0x6b6414
#define KDTLS_MAX_REPLY 512
#define KDTLS_MAX_HELLO (13 + KDTLS_MAX_RECORD)

/* Versions, as on the wire. */
#define KDTLS_1_2 0xfefd
#define KDTLS_1_3 0xfefc

/* Ciphers: TLS 1.3 suite numbers. For DTLS 1.2 they name the AEAD alone. */
#define KDTLS_AES_128_GCM 0x1301
#define KDTLS_AES_256_GCM 0x1302
#define KDTLS_CHACHA20_POLY1305 0x1303
#define KDTLS_AES_128_CCM 0x1304 /* DTLS 1.3 only */

/* The header that DTLS 1.3 records are sent with. All forms are received. */
#define KDTLS_KEY_SHORT_SEQ (1U << 0) /* 8 bits of sequence number, not 16 */
#define KDTLS_KEY_NO_LENGTH (1U << 1) /* no length field */

/**
 * struct kdtls_key - one direction's state at the end of the handshake
 * @version: KDTLS_1_2 or KDTLS_1_3
 * @cipher: KDTLS_AES_128_GCM and so on
 * @flags: KDTLS_KEY_*; DTLS 1.3 KDTLS_TX only
 * @epoch: from 1 for DTLS 1.2, from 3 for DTLS 1.3
 * @seq: below 2^48, without the epoch.
 *	KDTLS_TX: the next record's number. It must be above every number that
 *	the library used in @epoch, or a nonce is used twice.
 *	KDTLS_RX: records numbered below it are replays. It must be above every
 *	record whose data the library delivered, and not above any that is held.
 * @message_seq: DTLS 1.3 KDTLS_TX only: how many handshake messages this side
 *	has sent, counting each ClientHello, HelloRetryRequest and ticket but no
 *	retransmission. The first KeyUpdate carries this number, and a peer
 *	ignores it if the number is wrong.
 * @pad_to: DTLS 1.3 KDTLS_TX only: pad content and type to a multiple of this
 *	many bytes, as far as the path MTU allows; 0 for no padding
 * @secret_len: DTLS 1.2: 16 or 32. DTLS 1.3: 48 for AES-256-GCM, otherwise 32.
 * @iv_len: DTLS 1.2: 4 for GCM, 12 for ChaCha20-Poly1305. DTLS 1.3: 0.
 * @cid_len: DTLS 1.3 only: the length of @cid; 0 for none
 * @reserved: zero
 * @secret: DTLS 1.2: the write key. DTLS 1.3: the traffic secret of @epoch.
 * @iv: DTLS 1.2: the write IV
 * @cid: the Connection ID that this direction's records carry: for KDTLS_TX the
 *	one that the peer chose, for KDTLS_RX our own
 */
struct kdtls_key {
	__u16 version;
	__u16 cipher;
	__u32 flags;
	__aligned_u64 epoch;
	__aligned_u64 seq;
	__u16 message_seq;
	__u16 pad_to;
	__u8 secret_len;
	__u8 iv_len;
	__u8 cid_len;
	__u8 reserved[17];
	__u8 secret[64];
	__u8 iv[16];
	__u8 cid[256];
};

#define KDTLS_STATE_DETACHED 0
#define KDTLS_STATE_HANDSHAKE 1
#define KDTLS_STATE_KEYED 2
#define KDTLS_STATE_FAILED 3

/**
 * struct kdtls_info - what may be known about a socket
 * @state: KDTLS_STATE_*. Unless it is KEYED, the other fields are zero.
 * @version: as in &struct kdtls_key
 * @cipher: as in &struct kdtls_key
 * @tx_epoch: the epoch that records are sent in
 * @tx_seq: the next record's number
 * @rx_epoch: the newest epoch that records are accepted in
 * @reserved: zero
 */
struct kdtls_info {
	__u32 state;
	__u16 version;
	__u16 cipher;
	__aligned_u64 tx_epoch;
	__aligned_u64 tx_seq;
	__aligned_u64 rx_epoch;
	__aligned_u64 reserved[4];
};

#define KDTLS_ROLE_CLIENT 1
#define KDTLS_ROLE_SERVER 2

#define KDTLS_MODE_ANON 1 /* a client without a certificate; not for servers */
#define KDTLS_MODE_PSK 2
#define KDTLS_MODE_X509 3

#define KDTLS_DEFAULT_TIMEOUT_MS 10000
#define KDTLS_MAX_TIMEOUT_MS 3600000

/**
 * struct kdtls_upcall - a request to tlshd, and its answer
 * @role: KDTLS_ROLE_*
 * @mode: KDTLS_MODE_*
 * @timeout_ms: 0 for KDTLS_DEFAULT_TIMEOUT_MS
 * @keyring: serial of a keyring for the daemon to find keys in, or 0
 * @cert: X509 only: serial of a certificate, or 0 for the configured one
 * @privkey: X509 only: serial of its private key; given if and only if @cert is
 * @psk: PSK clients only, and required: serial of the key to offer
 * @peer_id: out: what the daemon reported for an authenticated peer (with a PSK,
 *	the key's serial), or 0 if the peer is not authenticated
 * @reserved: zero
 * @peer_name: NUL-terminated; the name that a client expects of the server. May
 *	be empty. The kernel passes on no name for a server.
 */
struct kdtls_upcall {
	__u32 role;
	__u32 mode;
	__u32 timeout_ms;
	__s32 keyring;
	__s32 cert;
	__s32 privkey;
	__s32 psk;
	__s32 peer_id;
	__u32 reserved[8];
	char peer_name[256];
};

/* A server with KDTLS_MODE_X509 refuses a client that shows no certificate. */
#define KDTLS_REQUIRE_CERT (1U << 0)

/* Only the module sets these. */
#define KDTLS_REQUEST_GREET (1U << 30)
#define KDTLS_REQUEST_ADMITTED (1U << 31)

#define KDTLS_MAX_BACKLOG 4096
#define KDTLS_MAX_EXPORT 128

/**
 * struct kdtls_request - what KDTLS_START and KDTLS_LISTEN ask for
 * @upcall: as for KDTLS_UPCALL; its @peer_id is not used
 * @flags: 0 or KDTLS_REQUIRE_CERT
 * @backlog: listeners only: how many peers may be past their cookie and not yet
 *	accepted; 0 for KDTLS_MAX_BACKLOG
 * @export_len: how many bytes of keying material to export (RFC 5705; RFC 8446,
 *	section 7.5), up to KDTLS_MAX_EXPORT; 0 for none
 * @export_context_len: the length of @export_context; 0 for no context
 * @reserved: zero
 * @alpn: NUL-terminated; the ALPN protocol to offer or answer, or empty for the
 *	configured one. A peer that does not agree to it still gets in.
 * @export_label: NUL-terminated; given if and only if @export_len is
 * @export_context: the exporter's context
 */
struct kdtls_request {
	struct kdtls_upcall upcall;
	__u32 flags;
	__u32 backlog;
	__u8 export_len;
	__u8 export_context_len;
	__u8 reserved[54];
	char alpn[32];
	char export_label[96];
	__u8 export_context[64];
};

/**
 * struct kdtls_peer - what a handshake established
 * @peer_id: as in &struct kdtls_upcall; 0 for a kernel consumer, which is told
 * @export_len: the length of @exported
 * @reserved: zero
 * @alpn: the protocol that was agreed, or empty
 * @fingerprint: the SHA-256 of the peer's certificate, in hexadecimal, or empty
 * @identity: the subject of the peer's verified certificate, or its PSK
 *	 identity. It is empty for a peer that showed neither.
 * @exported: the keying material that the request asked for
 *
 * The texts are NUL-terminated.
 */
struct kdtls_peer {
	__s32 peer_id;
	__u8 export_len;
	__u8 reserved[59];
	char alpn[32];
	char fingerprint[72];
	char identity[600];
	__u8 exported[KDTLS_MAX_EXPORT];
};

/**
 * struct kdtls_hello - a datagram that a listener has received
 * @peer: the sender's address; IPv4 is in its IPv6-mapped form
 * @local: the address that it was sent to, likewise
 * @peer_port: the sender's port
 * @local_port: the listener's
 * @len: the length of @data. A longer datagram is cut.
 * @data: the datagram
 */
struct kdtls_hello {
	__u8 peer[16];
	__u8 local[16];
	__u16 peer_port;
	__u16 local_port;
	__u32 len;
	__u8 data[KDTLS_MAX_HELLO + 3];
};

#endif /* _UAPI_KDTLS_H */
