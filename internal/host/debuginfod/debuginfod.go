// Package debuginfod fetches files by their build ids from the servers in
// DEBUGINFOD_URLS. It shares its cache with gdb and the other clients of elfutils.
package debuginfod

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"sysreel/internal/binary/object"
	"sysreel/internal/host/opath"
)

// Kind is what a server can have for a build id.
type Kind string

// The kinds.
const (
	DebugInfo  Kind = "debuginfo"
	Executable Kind = "executable"
)

const (
	progressEvery = 2 * time.Second
	// missLasts is how long an empty file in the cache says that no server had the file.
	missLasts = 10 * time.Minute
)

// Client is not safe for concurrent use. A nil Client has no files.
type Client struct {
	servers []*url.URL
	cache   string
	// silence bounds each wait for a server, and total one download.
	silence, total time.Duration
	maxSize        int64
	tell           func(text string)
}

// FromEnvironment returns nil unless DEBUGINFOD_URLS is set. tell is given progress and failures.
func FromEnvironment(tell func(text string)) *Client {
	list := strings.Fields(os.Getenv("DEBUGINFOD_URLS"))
	if len(list) == 0 {
		return nil
	}
	setting := func(name string, otherwise int64) int64 {
		if n, err := strconv.ParseInt(os.Getenv(name), 10, 64); err == nil && n > 0 {
			return n
		}
		return otherwise
	}
	seconds := func(name string, otherwise int64) time.Duration {
		return time.Duration(min(setting(name, otherwise), 1<<30)) * time.Second
	}
	c := &Client{
		cache: os.Getenv("DEBUGINFOD_CACHE_PATH"), tell: tell, maxSize: min(setting("DEBUGINFOD_MAXSIZE", 2<<30), 1<<50),
		silence: seconds("DEBUGINFOD_TIMEOUT", 10), total: seconds("DEBUGINFOD_MAXTIME", 120),
	}
	if c.cache == "" {
		dir, err := os.UserCacheDir()
		if err != nil {
			tell(fmt.Sprintf("debuginfod is not used: %v; set DEBUGINFOD_CACHE_PATH", err))
			return nil
		}
		c.cache = filepath.Join(dir, "debuginfod_client")
	}
	for _, text := range list {
		switch u, err := url.Parse(text); {
		case strings.HasPrefix(text, "ima:"): // a policy on signatures, which Fedora lists among its servers
		case err != nil || u.Scheme != "http" && u.Scheme != "https":
			tell("an entry of DEBUGINFOD_URLS is ignored, as it is no http or https URL")
		default:
			c.servers = append(c.servers, u)
		}
	}
	return c
}

// Open returns a file that has a build id, or nil. name is what messages call it.
func (c *Client) Open(kind Kind, id []byte, name string) *os.File {
	const maxID = 64
	if c == nil || len(id) < 2 || len(id) > maxID {
		return nil
	}
	path := filepath.Join(c.cache, hex.EncodeToString(id), string(kind))
	if f, err := opath.Open(nil, path); err == nil {
		return f
	}
	if info, err := os.Stat(path); len(c.servers) == 0 || err == nil && time.Since(info.ModTime()) < missLasts {
		return nil
	}
	missed := true
	for _, server := range slices.Clone(c.servers) {
		err := c.download(server.JoinPath("buildid", hex.EncodeToString(id), string(kind)), id, path, fmt.Sprintf("the %s of %q", kind, name))
		if err == nil {
			f, _ := opath.Open(nil, path)
			return f
		} else if errors.Is(err, errNotFound) {
			continue
		}
		text := fmt.Sprintf("cannot fetch the %s of %q from %s: %v", kind, name, server.Host, err)
		// Otherwise each further file would wait for it as long.
		if _, down := errors.AsType[downError](err); down {
			c.servers = slices.DeleteFunc(c.servers, func(u *url.URL) bool { return u == server })
			text += "; that server is not asked again"
		}
		missed = false
		c.tell(text)
	}
	// The mark only saves time, so a failure to write it is no matter.
	if missed && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		if f, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
			_, _ = f.Close(), os.Chtimes(path, time.Now(), time.Now())
		}
	}
	return nil
}

var errNotFound = errors.New("not found")

// A downError says that a server cannot be reached or has stopped answering.
type downError struct{ error }

// download puts a file at path once it is whole and has shown the build id.
func (c *Client) download(from *url.URL, id []byte, path, what string) error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	silent := time.AfterFunc(c.silence, func() { cancel(fmt.Errorf("no answer for %v (DEBUGINFOD_TIMEOUT)", c.silence)) })
	defer silent.Stop()
	defer time.AfterFunc(c.total, func() { cancel(fmt.Errorf("not done after %v (DEBUGINFOD_MAXTIME)", c.total)) }).Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, from.String(), nil)
	if err != nil {
		return err
	}
	request.Header.Set("User-Agent", "sysreel")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return downError{cmp.Or(context.Cause(ctx), errors.Unwrap(err), err)}
	}
	defer response.Body.Close()
	tooLarge := fmt.Errorf("it has more than %d bytes (DEBUGINFOD_MAXSIZE)", c.maxSize)
	switch {
	case response.StatusCode == http.StatusNotFound:
		return errNotFound
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("HTTP status %d", response.StatusCode)
	case response.ContentLength > c.maxSize:
		return tooLarge
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), "partial")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	defer f.Close()

	whole := ""
	if response.ContentLength > 0 {
		whole = fmt.Sprintf(" of %.1f", float64(response.ContentLength)/1e6)
	}
	var told time.Time
	for done, buf := int64(0), make([]byte, 256<<10); err == nil; {
		if silent.Reset(c.silence); time.Since(told) >= progressEvery {
			c.tell(fmt.Sprintf("fetching %s from %s: %.1f%s MB", what, from.Host, float64(done)/1e6, whole))
			told = time.Now()
		}
		var n int
		n, err = response.Body.Read(buf)
		if done += int64(n); done > c.maxSize {
			return tooLarge
		} else if _, err := f.Write(buf[:n]); err != nil {
			return err
		}
	}
	if !errors.Is(err, io.EOF) {
		return downError{cmp.Or(context.Cause(ctx), err)}
	}
	if !bytes.Equal(object.BuildID(f), id) {
		return errors.New("what it sent has another build id")
	}
	return os.Rename(f.Name(), path)
}
