package cli

import (
	"github.com/spf13/pflag"

	"sysreel/internal/analysis/digest"
	"sysreel/internal/engine"
)

// requestFlags ask for the requests of application protocols.
type requestFlags struct {
	shown   bool
	options engine.RequestOptions
}

func (f *requestFlags) register(fs *pflag.FlagSet) {
	fs.BoolVar(&f.shown, "requests", false, "show the requests of HTTP, gRPC, PostgreSQL, Redis and DNS in place of the syscalls")
	fs.BoolVar(&f.options.TLS, "tls", false, "show requests, with those that pass through OpenSSL and Go's crypto/tls")
	fs.BoolVar(&f.options.Details, "request-details", false, "show requests, with their headers, parameters and the start of their bodies")
}

// apply comes after the digests are known. Those hide the lines, so the requests get a table among them.
func (f *requestFlags) apply(c *engine.Config) error {
	c.Selection.Requests, c.Requests = f.shown || f.options != engine.RequestOptions{}, f.options
	if c.Selection.Requests && c.Digests.Kinds != 0 {
		c.Digests.Kinds |= digest.Requests
	}
	return nil
}
