// Gotls is a server and its client under Go's crypto/tls. With an argument, it only calls fill.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
)

// fill writes to its buffer only after the stack has moved.
//
//go:noinline
func fill(buffer []byte) int {
	grow(2000)
	return copy(buffer, "moved")
}

//go:noinline
func grow(depth int) int {
	if depth == 0 {
		return 0
	}
	return grow(depth-1) + 1
}

func main() {
	if len(os.Args) > 1 {
		var onStack [16]byte
		fill(onStack[:])
		return
	}
	fmt.Println("ready")
	if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
		log.Fatal(err)
	}
	for _, protocol := range []string{"http", "http2"} {
		var served atomic.Int64
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			served.Add(1)
			_, _ = io.WriteString(w, strings.Repeat("text", 10000))
		}))
		server.EnableHTTP2 = protocol == "http2"
		server.StartTLS()
		var clients sync.WaitGroup
		for range 4 {
			clients.Go(func() {
				for i := range 10 {
					get(server, fmt.Sprint("/item/", i))
				}
			})
		}
		clients.Wait()
		server.Close()
		fmt.Println(protocol, served.Load(), server.Listener.Addr())
	}
}

func get(server *httptest.Server, path string) {
	response, err := server.Client().Get(server.URL + path)
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		log.Fatal(err)
	}
}
