package listen

import (
	"fmt"
	"net"
	"os"
	"sync"

	"github.com/coreos/go-systemd/v22/activation"
)

// passed holds systemd's sockets by role, since the environment gives them only once.
var passed struct {
	sync.Mutex
	files map[string][]*os.File
}

// takeActivated returns the socket that systemd passed for role, or nil.
func takeActivated(role string) (*net.TCPListener, error) {
	passed.Lock()
	defer passed.Unlock()
	if passed.files == nil {
		passed.files = map[string][]*os.File{}
		for _, file := range activation.Files(true) {
			// A socket without a FileDescriptorName carries its unit's name.
			owner := Ingest
			if file.Name() == Admin {
				owner = Admin
			}
			passed.files[owner] = append(passed.files[owner], file)
		}
	}

	files := passed.files[role]
	if len(files) == 0 {
		return nil, nil
	}
	if len(files) > 1 {
		return nil, fmt.Errorf("systemd passed %d sockets for the %s listener, which takes one: "+
			"put an empty ListenStream= before the new one in a drop-in, and give each socket unit FileDescriptorName=%s or %s",
			len(files), role, Ingest, Admin)
	}
	delete(passed.files, role)
	defer files[0].Close() // FileListener keeps a duplicate

	listener, err := net.FileListener(files[0])
	if err != nil {
		return nil, fmt.Errorf("use systemd's socket for the %s listener: %w", role, err)
	}
	tcp, ok := listener.(*net.TCPListener)
	if !ok {
		listener.Close()
		return nil, fmt.Errorf("systemd's socket for the %s listener is not TCP: give ListenStream= a port", role)
	}
	return tcp, nil
}

// sameAddress tells whether listening on address would have given the same socket.
func sameAddress(socket *net.TCPListener, address string) bool {
	bound := socket.Addr().(*net.TCPAddr)
	wanted, err := net.ResolveTCPAddr("tcp", address)
	if err != nil || wanted.Port != bound.Port {
		return false
	}
	if wanted.IP == nil || wanted.IP.IsUnspecified() {
		return bound.IP.IsUnspecified()
	}
	return wanted.IP.Equal(bound.IP)
}
