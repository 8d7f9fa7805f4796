package dial

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"

	"holdfast/scheduler/transport"
)

// Error is a failure to connect. No request has left.
type Error struct {
	Failure transport.Failure // DNS, Connect, TLS or Timeout
	Detail  string            // names hosts and ports, and no other part of a URL
}

func (e *Error) Error() string { return e.Detail }

// Cause words a network error without the local port and system call around it,
// so that the same trouble always reads the same.
func Cause(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return Cause(op.Err)
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return Cause(call.Err)
	}
	return err.Error()
}

// TimedOut reports whether err comes from a deadline.
func TimedOut(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}

func connectError(step string, err error) *Error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return &Error{transport.DNS, "looking up " + lookup.Name + ": " + lookup.Err}
	}
	return stepError(transport.Connect, step, err)
}

func handshakeError(step string, err error) *Error {
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return &Error{transport.TLS, step + ": the server does not speak TLS; should the URL start with http://?"}
	}
	failure := stepError(transport.TLS, step, err)
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		failure.Detail += "; for a private authority, set ca_file"
	}
	return failure
}

func stepError(failure transport.Failure, step string, err error) *Error {
	if TimedOut(err) {
		return &Error{transport.Timeout, step + ": timed out"}
	}
	return &Error{failure, step + ": " + Cause(err)}
}
