package listen

import (
	"fmt"
	"net"
	"os"
	"strconv"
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
			"put an empty ListenStream= before the new one in a drop-in, "+
			"and give each socket unit FileDescriptorName=%s or %s",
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

// checkAddress refuses a socket that listening on address would not have given.
// Serving on it could leave open to the world a port that the configuration keeps on loopback.
func checkAddress(role string, bound *net.TCPAddr, address string) error {
	wanted, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return explain(role, address, err)
	}
	stream, sameHost := wanted.String(), wanted.IP.Equal(bound.IP)
	if wanted.IP == nil || wanted.IP.IsUnspecified() {
		stream, sameHost = strconv.Itoa(wanted.Port), bound.IP.IsUnspecified()
	}
	if sameHost && (wanted.Port == bound.Port || wanted.Port == 0) {
		return nil
	}
	unit := "holdfast.socket"
	if role == Admin {
		unit = "holdfast-admin.socket"
	}
	return fmt.Errorf(`%[1]s is %[2]q, but systemd holds the %[3]s listener's socket on %[4]s; the two must agree.
To move the socket, run "sudo systemctl edit %[5]s" and write:
  [Socket]
  ListenStream=
  ListenStream=%[6]s
and then run: sudo systemctl stop %[5]s holdfast && sudo systemctl start %[5]s holdfast
Or, to keep the socket where it is, set %[1]s = "%[4]s"`, settingOf(role), address, role, bound, unit, stream)
}
