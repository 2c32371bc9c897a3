// Command goerrors passes values in interfaces, and prints what Go itself says of each error.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"reflect"
	"strconv"
	"syscall"
)

type ownError struct{ code int }

func (e *ownError) Error() string { return strconv.Itoa(e.code) }

type request struct {
	out io.Writer
	err error
}

//go:noinline
func fail(n int, err error) (int, error) { return n, err }

//go:noinline
func odd(n int, err error) (int, error) { return n, err }

//go:noinline
func hold(r *request, values ...any) int { return len(values) }

func main() {
	_, missing := os.Open("/no/such/file")
	_, number := strconv.Atoi("1\n2")
	refused := &net.OpError{
		Op: "dial", Net: "tcp", Addr: &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 80}, Err: os.NewSyscallError("connect", syscall.ECONNREFUSED),
	}
	for n, err := range []error{
		io.EOF, errors.New(""), missing, number, refused, syscall.EPIPE, context.DeadlineExceeded, net.ErrClosed,
		os.Rename("/no/such/file", "/no/other"), fmt.Errorf("load: %w", missing), fmt.Errorf("%w and %w", io.EOF, missing),
		&url.Error{Op: "Get", URL: "http://192.0.2.1/", Err: refused},
		&net.OpError{Op: "read", Source: &net.UDPAddr{IP: net.IPv6loopback, Port: 1, Zone: "lo"}, Addr: &net.UDPAddr{Port: 2}, Err: os.ErrDeadlineExceeded},
		&net.OpError{Op: "accept", Net: "unix", Addr: &net.UnixAddr{Name: "/run/app"}, Err: net.ErrClosed},
	} {
		_, err = fail(n, err)
		shown, _ := json.Marshal(map[string]string{"type": fmt.Sprintf("%T", err), "text": err.Error()})
		fmt.Printf("expect args.n=%d args.err=%s\nexpect args.retval0=%[1]d args.retval1=%s\n", n, shown)
	}
	circle := &os.PathError{Op: "open", Path: "circle"}
	circle.Err = circle
	for n, err := range []error{nil, &ownError{7}, &os.PathError{Op: "open", Path: "own", Err: &ownError{7}}, circle} {
		_, _ = odd(100+n, err)
	}
	made := reflect.Zero(reflect.ArrayOf(12345, reflect.TypeFor[request]())).Interface()
	hold(&request{os.Stdout, io.EOF}, "text", -5, true, 1.5, nil, missing, made)
}
