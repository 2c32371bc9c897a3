package otlp

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

// signal is one of OTLP's kinds of data.
type signal int

const (
	logSignal signal = iota
	metricSignal
	traceSignal
	signalCount
)

// String returns the name that the signal has in paths and in variables.
func (s signal) String() string { return [...]string{"logs", "metrics", "traces"}[s] }

// defaultTimeout is the specification's.
const defaultTimeout = 10 * time.Second

// Settings say where to send, and how.
type Settings struct {
	endpoints [signalCount]endpoint
	// resource has the attributes that the user has given to every resource.
	resource []pair
}

// endpoint is where one signal goes.
type endpoint struct {
	url     *url.URL
	header  http.Header
	tls     *tls.Config
	gzip    bool
	timeout time.Duration
}

type pair struct{ key, value string }

// ParseSettings takes a base URL, and reads the standard variables through getenv. It reads
// the certificates that those name, and makes no connection.
func ParseSettings(base string, getenv func(string) string) (*Settings, error) {
	u, err := url.Parse(base)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("want the URL of an OTLP/HTTP receiver, such as http://localhost:4318")
	}
	s := &Settings{}
	for kind := range signalCount {
		if suffix := "/v1/" + kind.String(); strings.HasSuffix(u.Path, suffix) {
			return nil, fmt.Errorf("leave out %s: each signal's path is added to the URL", suffix)
		}
		if s.endpoints[kind], err = parseEndpoint(u, kind, getenv); err != nil {
			return nil, err
		}
	}
	if s.resource, err = parsePairs(variable{"OTEL_RESOURCE_ATTRIBUTES", getenv("OTEL_RESOURCE_ATTRIBUTES")}); err != nil {
		return nil, err
	}
	if name := getenv("OTEL_SERVICE_NAME"); name != "" {
		s.resource = append(s.resource, pair{"service.name", name})
	}
	return s, nil
}

type variable struct{ name, value string }

func parseEndpoint(base *url.URL, kind signal, getenv func(string) string) (e endpoint, err error) {
	// The variable of one signal takes the place of the general one.
	lookUp := func(suffix string) variable {
		name := "OTEL_EXPORTER_OTLP_" + strings.ToUpper(kind.String()) + "_" + suffix
		if getenv(name) == "" {
			name = "OTEL_EXPORTER_OTLP_" + suffix
		}
		return variable{name, strings.TrimSpace(getenv(name))}
	}
	e = endpoint{url: base.JoinPath("v1", kind.String()), timeout: defaultTimeout}
	if e.header, err = parseHeaders(lookUp("HEADERS")); err != nil {
		return e, err
	}
	switch v := lookUp("COMPRESSION"); strings.ToLower(v.value) {
	case "gzip":
		e.gzip = true
	case "", "none":
	default:
		return e, fmt.Errorf("%s=%q: want gzip or none", v.name, v.value)
	}
	if v := lookUp("TIMEOUT"); v.value != "" {
		ms, err := strconv.ParseUint(v.value, 10, 31)
		if err != nil || ms == 0 {
			return e, fmt.Errorf("%s=%q: want a positive number of milliseconds", v.name, v.value)
		}
		e.timeout = time.Duration(ms) * time.Millisecond
	}
	if base.Scheme == "https" {
		e.tls, err = loadTLS(lookUp("CERTIFICATE"), lookUp("CLIENT_CERTIFICATE"), lookUp("CLIENT_KEY"))
	}
	return e, err
}

// parsePairs reads a list such as "a=1,b=x%20y". Its errors quote nothing, since a value may be a token.
func parsePairs(v variable) (pairs []pair, err error) {
	for i, item := range strings.Split(v.value, ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		key, value, found := strings.Cut(item, "=")
		value, err := url.PathUnescape(strings.TrimSpace(value))
		if key = strings.TrimSpace(key); !found || key == "" || err != nil {
			return nil, fmt.Errorf("%s: item %d is not KEY=VALUE with a percent-encoded value", v.name, i+1)
		}
		pairs = append(pairs, pair{key, value})
	}
	return pairs, nil
}

func parseHeaders(v variable) (http.Header, error) {
	pairs, err := parsePairs(v)
	header := http.Header{"User-Agent": {"sysreel"}}
	for i, p := range pairs {
		if strings.ContainsFunc(p.key, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }) ||
			strings.ContainsFunc(p.value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
			return nil, fmt.Errorf("%s: item %d has a character that an HTTP header cannot have", v.name, i+1)
		}
		header.Set(p.key, p.value)
	}
	return header, err
}

func loadTLS(authority, certificate, key variable) (*tls.Config, error) {
	config := &tls.Config{}
	if authority.value != "" {
		pem, err := os.ReadFile(authority.value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", authority.name, err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s: %s has no certificate in PEM", authority.name, authority.value)
		}
	}
	switch {
	case cmp.Or(certificate.value, key.value) == "":
	case certificate.value == "" || key.value == "":
		return nil, fmt.Errorf("%s and %s must be set together", certificate.name, key.name)
	default:
		own, err := tls.LoadX509KeyPair(certificate.value, key.value)
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", certificate.name, key.name, err)
		}
		config.Certificates = []tls.Certificate{own}
	}
	return config, nil
}
