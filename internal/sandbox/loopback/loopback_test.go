package loopback

import (
	"errors"
	"net"
	"os/exec"
	"sync"
	"syscall"
	"testing"
)

func reserve(t *testing.T) (address string) {
	t.Helper()
	reservation, err := Reserve(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(reservation.Release)
	return reservation.Address()
}

func TestAServerCanStartAndRestartOnAReservedPort(t *testing.T) {
	address := reserve(t)
	for range 2 {
		_, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if !errors.Is(err, syscall.ECONNREFUSED) {
			t.Fatalf("dialing with no server gave %v, want a refused connection", err)
		}
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(connection.Close(), listener.Close()); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAReservedPortGoesToNoOtherListener(t *testing.T) {
	// If the ports were merely free, dozens of these listeners would get one of them.
	const ports, listeners = 100, 3000
	reserved := map[string]bool{}
	for range ports {
		reserved[reserve(t)] = true
	}
	if len(reserved) != ports {
		t.Fatalf("%d reservations have only %d ports", ports, len(reserved))
	}
	for range listeners {
		listener, err := Listen(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if err := listener.Close(); err != nil {
			t.Fatal(err)
		}
		if reserved[listener.Addr().String()] {
			t.Fatalf("a listener got the reserved %s", listener.Addr())
		}
	}
}

func TestAServerCanListenAtOnceWhileOtherProcessesStart(t *testing.T) {
	var starting sync.WaitGroup
	t.Cleanup(starting.Wait)
	starting.Go(func() {
		for t.Context().Err() == nil {
			// Only the fork matters, and the last one is killed when the test ends.
			_ = exec.CommandContext(t.Context(), "true").Run()
		}
	})
	for range 200 {
		reservation, err := Reserve(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", reservation.Address())
		reservation.Release()
		if err != nil {
			t.Fatal(err)
		}
		if err := listener.Close(); err != nil {
			t.Fatal(err)
		}
	}
}
