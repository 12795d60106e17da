// Package loopback gives servers their ports on the loopback address. Many sandboxes share a machine, so a port that
// was only seen to be free may be taken by the time that its server listens.
package loopback

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
)

// Host is the only address that anything in a sandbox listens on.
const Host = "127.0.0.1"

// Listen listens on a port that the system picks.
func Listen(ctx context.Context) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(Host, "0"))
}

// Reservation keeps a port for a server that has yet to start, or that has stopped. The system picks the port for no
// other socket, and refuses connections to it while the server is not listening.
//
// It consists of a connection that was dialed from that port. The server can listen beside the connection if both set
// SO_REUSEADDR, which Go does for every listener.
//
// The reservation never listens on the port itself. A child process holds a copy of each socket until its exec, so a
// listener could outlive its closing and be in the server's way.
type Reservation struct {
	dialed   net.Conn
	accepted net.Conn
}

// Reserve reserves a port that the system picks, until [Reservation.Release].
func Reserve(ctx context.Context) (*Reservation, error) {
	peer, err := Listen(ctx)
	if err != nil {
		return nil, fmt.Errorf("reserving a port: %w", err)
	}
	defer peer.Close()
	// With a local address, the port is picked as a listener's is, and is not shared with other connections.
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(Host)}, Control: allowAddressReuse}
	dialed, err := dialer.DialContext(ctx, "tcp", peer.Addr().String())
	if err != nil {
		return nil, fmt.Errorf("reserving a port: %w", err)
	}
	accepted, err := peer.Accept()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("reserving a port: %w", err), dialed.Close())
	}
	return &Reservation{dialed: dialed, accepted: accepted}, nil
}

// allowAddressReuse sets SO_REUSEADDR on a socket.
func allowAddressReuse(_, _ string, socket syscall.RawConn) error {
	var optionErr error
	controlErr := socket.Control(func(fd uintptr) {
		optionErr = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	})
	return errors.Join(controlErr, optionErr)
}

// Address returns the host and the port.
func (r *Reservation) Address() string { return r.dialed.LocalAddr().String() }

// Release gives the port back to the system. It does not affect a server that is listening.
func (r *Reservation) Release() {
	// The end that closes first lingers in TIME_WAIT, so the one on the reserved port closes last.
	_ = r.accepted.Close()
	_ = r.dialed.Close()
}
