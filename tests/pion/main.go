// SPDX-License-Identifier: GPL-2.0-or-later

// The other side of DTLS 1.3 in the VM tests: pion/dtls on a UDP socket that it inherits.
//
// It echoes each record. Before echoing "update" it updates its keys and asks the peer to.
// With -tunnel it answers a tunnel's probes, and returns IPv4 packets with their addresses swapped.
// With -hand-over it prints its secrets after the handshake and leaves without a word.
package main

import (
	"context"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"time"

	"github.com/pion/dtls/v4"
	"github.com/pion/dtls/v4/pkg/crypto/ciphersuite"
	"github.com/pion/dtls/v4/pkg/protocol"
)

var (
	server   = flag.Bool("server", false, "be the server")
	fd       = flag.Uint("fd", 0, "the socket")
	peer     = flag.String("peer", "", "the peer's ADDRESS:PORT")
	ca       = flag.String("ca", "", "verify the peer against this file")
	name     = flag.String("name", "", "the server's name")
	cert     = flag.String("cert", "", "our certificate")
	key      = flag.String("key", "", "our key")
	identity = flag.String("identity", "", "the PSK's identity")
	psk      = flag.String("psk", "", "the PSK, in hex; 48 bytes go with SHA-384")
	suite    = flag.Uint("suite", 0, "the only cipher suite")
	mtu      = flag.Int("mtu", 1200, "the size to cut handshake messages to")
	both     = flag.Bool("both", false, "offer DTLS 1.2 too")
	cid      = flag.String("cid", "", "our Connection ID")
	moves    = flag.Bool("rrc", false, "negotiate the return routability check")
	export   = flag.String("export", "", "print 32 bytes of keying material for this label")
	tunnel   = flag.Bool("tunnel", false, "be the other end of a kdtls tunnel")
	handOver = flag.Bool("hand-over", false, "print the secrets and leave")
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func pskOption() dtls.Option {
	ours := dtls.PSK{Identity: []byte(*identity), Key: must(hex.DecodeString(*psk))}
	if len(ours.Key) == crypto.SHA384.Size() {
		ours.Hash = crypto.SHA384
	}
	return dtls.WithPSK(
		func() ([]dtls.PSK, error) { return []dtls.PSK{ours}, nil },
		func([][]byte) (*dtls.PSK, error) { return &ours, nil })
}

func sharedOptions() []dtls.Option {
	options := []dtls.Option{
		dtls.WithMaxVersion(protocol.Version1_3),
		dtls.WithMTU(*mtu),
		dtls.WithFlightInterval(250 * time.Millisecond),
		dtls.WithKeyLogWriter(os.Stdout),
	}
	if !*both {
		options = append(options, dtls.WithMinVersion(protocol.Version1_3))
	}
	if *cert != "" {
		options = append(options, dtls.WithCertificates(must(tls.LoadX509KeyPair(*cert, *key))))
	}
	if *psk != "" {
		options = append(options, pskOption())
	}
	if *suite != 0 {
		options = append(options, dtls.WithCipherSuites(ciphersuite.ID(*suite)))
	}
	if *cid != "" {
		ours := func() []byte { return []byte(*cid) }
		policy := dtls.CIDPathMigrationReject
		if *moves {
			policy = dtls.CIDPathMigrationRRC
		}
		options = append(options, dtls.WithConnectionID(ours, policy))
	}
	return options
}

func anchors() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(must(os.ReadFile(*ca)))
	return pool
}

func open(socket net.PacketConn, address net.Addr) (*dtls.Conn, error) {
	var asServer []dtls.ServerOption
	var asClient []dtls.ClientOption
	for _, option := range sharedOptions() {
		asServer, asClient = append(asServer, option), append(asClient, option)
	}
	if *ca != "" {
		asServer = append(asServer, dtls.WithClientCAs(anchors()),
			dtls.WithClientAuth(dtls.RequireAndVerifyClientCert))
		asClient = append(asClient, dtls.WithRootCAs(anchors()), dtls.WithServerName(*name))
	}
	if *server {
		return dtls.Server(socket, address, asServer...)
	}
	return dtls.Client(socket, address, asClient...)
}

// Swapping the addresses leaves the packet's checksums right.
func turnAround(record []byte) {
	const packet, probe, echo, source, destination = 0, 3, 4, 13, 17
	switch record[0] {
	case probe:
		record[0] = echo
	case packet:
		for i := range 4 {
			record[source+i], record[destination+i] = record[destination+i], record[source+i]
		}
	}
}

func main() {
	flag.Parse()
	socket := must(net.FilePacketConn(os.NewFile(uintptr(*fd), "socket")))
	conn := must(open(socket, must(net.ResolveUDPAddr("udp", *peer))))
	check(conn.Handshake())
	if *export != "" {
		state, _ := conn.ConnectionState()
		fmt.Printf("exported %x\n", must(state.ExportKeyingMaterial(*export, []byte("context"), 32)))
	}
	fmt.Println("connected")

	record := make([]byte, 16384)
	for !*handOver {
		size := must(conn.Read(record))
		if string(record[:size]) == "update" {
			check(conn.UpdateKeys(context.Background(), dtls.KeyUpdateOptions{RequestPeerUpdate: true}))
		}
		if *tunnel {
			turnAround(record[:size])
		}
		must(conn.Write(record[:size]))
	}
}
