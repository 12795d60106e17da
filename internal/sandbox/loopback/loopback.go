// Package loopback gives servers their ports on the loopback address. Many sandboxes share a machine, so a port that
// was only seen to be free may be taken by the time that its server listens.
package loopback

import (
	"context"
	"errors"
	"fmt"
	"net"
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
// It consists of a connection that has outlived its listener. The server can listen beside that connection, as any
// server does that restarts. For that it must set SO_REUSEADDR, which Go does by default.
type Reservation struct {
	dialed   net.Conn
	accepted net.Conn
}

// Reserve reserves a port that the system picks, until [Reservation.Release].
func Reserve(ctx context.Context) (*Reservation, error) {
	listener, err := Listen(ctx)
	if err != nil {
		return nil, fmt.Errorf("reserving a port: %w", err)
	}
	defer listener.Close()
	dialed, err := new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String())
	if err != nil {
		return nil, fmt.Errorf("reserving a port: %w", err)
	}
	accepted, err := listener.Accept()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("reserving a port: %w", err), dialed.Close())
	}
	return &Reservation{dialed: dialed, accepted: accepted}, nil
}

// Address returns the host and the port.
func (r *Reservation) Address() string { return r.accepted.LocalAddr().String() }

// Release gives the port back to the system. It does not affect a server that is listening.
func (r *Reservation) Release() {
	// The end that closes first lingers in TIME_WAIT, so the one on the reserved port closes last.
	_ = r.dialed.Close()
	_ = r.accepted.Close()
}
