package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"sysreel/internal/cli"
	"sysreel/internal/engine"
	"sysreel/internal/output"
)

// This file has what each command does with the output of the nodes.

func defineTrace(*pflag.FlagSet) func(*cli.Remote) (consumer, error) {
	return func(remote *cli.Remote) (consumer, error) {
		return func(nodes []*node) int {
			var recordings []engine.Recording
			for _, n := range nodes {
				recordings = append(recordings, engine.Recording{Name: n.name, File: n.output})
			}
			return remote.Show(recordings)
		}, nil
	}
}

func defineRecord(fs *pflag.FlagSet) func(*cli.Remote) (consumer, error) {
	dir := fs.StringP("output", "o", "reels", "write a file NODE.reel for each node into `DIRECTORY`, which must not have any")
	return func(*cli.Remote) (consumer, error) {
		// The reels of two runs would be replayed as one.
		entries, _ := os.ReadDir(*dir) // Creating it tells what is wrong.
		if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return strings.HasSuffix(e.Name(), ".reel") }) {
			return nil, fmt.Errorf("-o %s: the directory has recordings already", *dir)
		}
		return func(nodes []*node) int {
			return eachNode(nodes, func(n *node) error { return save(filepath.Join(*dir, filepath.Base(n.name)+".reel"), n.output) })
		}, os.MkdirAll(*dir, 0o700)
	}
}

func save(path string, from io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, from)
	return errors.Join(err, file.Close())
}

// maxReport bounds what is read of one node's report.
const maxReport = 256 << 20

func defineStuck(*pflag.FlagSet) func(*cli.Remote) (consumer, error) {
	return func(remote *cli.Remote) (consumer, error) {
		return func(nodes []*node) int {
			var reports sync.Map
			status := eachNode(nodes, func(n *node) error {
				report, err := io.ReadAll(io.LimitReader(n.output, maxReport))
				reports.Store(n, report)
				return err
			})
			for _, n := range nodes {
				if report, found := reports.Load(n); found && n.failure() == nil {
					if err := printReport(n.name, report.([]byte), remote.Value("format") == "json"); err != nil {
						say("%s: %v", n.name, err)
						status = failed
					}
				}
			}
			return status
		}, nil
	}
}

func printReport(host string, report []byte, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(os.Stdout).Encode(struct {
			Host   string          `json:"host"`
			Report json.RawMessage `json:"report"`
		}{host, report})
	}
	_, err := fmt.Printf("== %s\n%s", output.Visible(host), report)
	return err
}

// eachNode reads the output of all nodes at once. The status is a failure unless every node has
// succeeded, since files and reports have no place to say that one is missing.
func eachNode(nodes []*node, read func(*node) error) int {
	var readers sync.WaitGroup
	for _, n := range nodes {
		if n.output != nil {
			readers.Go(func() {
				if err := read(n); err != nil {
					n.fail(err)
				}
				_ = n.output.Close()
				<-n.done
			})
		}
	}
	readers.Wait()
	var names []string
	for _, n := range nodes {
		if n.failure() != nil {
			names = append(names, n.name)
		}
	}
	if len(names) == 0 {
		return 0
	}
	say("the result is incomplete: %d of %d nodes failed: %s", len(names), len(nodes), strings.Join(names, ", "))
	return failed
}
