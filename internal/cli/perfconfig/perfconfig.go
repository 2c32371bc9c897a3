// Package perfconfig reads the trace.* keys of perf's configuration files.
package perfconfig

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Config has a field for each key. Flags override it.
type Config struct {
	// AddEvents is an expression of perf events to trace besides those of -e.
	AddEvents string
	NoInherit bool
	// ArgsAlignment is the column of the result, counted from the call's name. It is
	// at least 1, which like 0 means no padding.
	ArgsAlignment int
	// ShowZeros is never false while ShowArgNames is: only its place would tell
	// which argument is left.
	ShowArgNames, ShowZeros                 bool
	ShowDuration, ShowTimestamp, ShowPrefix bool
	// KernelFormats is tracepoint_beautifiers = libtraceevent, the same as
	// --libtraceevent_print.
	KernelFormats bool
}

// Default is the configuration without files. It is perf's, but for ShowZeros.
var Default = Config{ArgsAlignment: 70, ShowArgNames: true, ShowZeros: true, ShowDuration: true, ShowTimestamp: true}

const (
	systemFile   = "/etc/perfconfig"
	maxSize      = 1 << 20
	maxAlignment = 1000
)

// Load reads $PERF_CONFIG or, if that is not set, /etc/perfconfig and then
// ~/.perfconfig; $PERF_CONFIG_NOSYSTEM and $PERF_CONFIG_NOGLOBAL leave those out.
// warn is told of what is ignored.
func Load(warn func(text string)) (Config, error) {
	l := loader{Config: Default, warn: warn, user: os.Geteuid()}
	err := l.load(systemFile)
	l.ShowZeros = l.ShowZeros || !l.ShowArgNames
	return l.Config, err
}

type loader struct {
	Config
	warn func(string)
	user int
}

func (l *loader) load(system string) error {
	if name, set := os.LookupEnv("PERF_CONFIG"); set {
		if name == "" {
			return nil
		}
		err := l.read(name, false)
		if errors.Is(err, fs.ErrNotExist) {
			l.warn(fmt.Sprintf("PERF_CONFIG names %s, which does not exist", name))
			return nil
		}
		return err
	}
	if !isSet("PERF_CONFIG_NOSYSTEM") {
		if err := l.readIfThere(system, false); err != nil {
			return err
		}
	}
	if home := os.Getenv("HOME"); home != "" && !isSet("PERF_CONFIG_NOGLOBAL") {
		return l.readIfThere(filepath.Join(home, ".perfconfig"), true)
	}
	return nil
}

func isSet(variable string) bool {
	on, _ := parseBool(os.Getenv(variable))
	return on
}

// readIfThere also passes over a file that we may not read: $HOME is often
// another user's.
func (l *loader) readIfThere(name string, checkOwner bool) error {
	err := l.read(name, checkOwner)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

func (l *loader) read(name string, checkOwner bool) error {
	flags := os.O_RDONLY
	if checkOwner {
		flags |= syscall.O_NONBLOCK // another user's FIFO must not hold us up
	}
	f, err := os.OpenFile(name, flags, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); checkOwner && owner != 0 && owner != l.user {
		l.warn(fmt.Sprintf("ignoring %s, which belongs to neither root nor the current user; to use it, name it in PERF_CONFIG", name))
		return nil
	}
	text, err := io.ReadAll(io.LimitReader(f, maxSize+1))
	if err != nil {
		return err
	}
	if len(text) > maxSize {
		return fmt.Errorf("%s: over 1 MiB is too much for a configuration file", name)
	}
	return l.apply(name, text)
}

func (l *loader) apply(name string, text []byte) error {
	settings, err := parse(text, "trace")
	if err != nil {
		return fmt.Errorf("%s:%w", name, err)
	}
	for _, s := range settings {
		switch err := l.set(s.key, s.value); {
		case errors.Is(err, errUnknownKey):
			l.warn(fmt.Sprintf("%s:%d: ignoring the unknown key trace.%s", name, s.line, s.key))
		case err != nil:
			return fmt.Errorf("%s:%d: trace.%s = %q: %w", name, s.line, s.key, s.value, err)
		}
	}
	return nil
}

var errUnknownKey = errors.New("unknown key")

func (c *Config) set(key, value string) (err error) {
	switch key {
	case "add_events":
		c.AddEvents = value
	case "no_inherit":
		c.NoInherit, err = parseBool(value)
	case "show_arg_names":
		c.ShowArgNames, err = parseBool(value)
	case "show_zeros":
		c.ShowZeros, err = parseBool(value)
	case "show_duration":
		c.ShowDuration, err = parseBool(value)
	case "show_timestamp":
		c.ShowTimestamp, err = parseBool(value)
	case "show_prefix":
		c.ShowPrefix, err = parseBool(value)
	case "args_alignment":
		n, err := strconv.ParseInt(value, 0, 32)
		if err != nil || n < 0 || n > maxAlignment {
			return fmt.Errorf("give a column from 0 to %d", maxAlignment)
		}
		c.ArgsAlignment = max(1, int(n))
	case "tracepoint_beautifiers":
		if c.KernelFormats = strings.EqualFold(value, "libtraceevent"); !c.KernelFormats && !strings.EqualFold(value, "libbeauty") {
			return errors.New("choose libbeauty or libtraceevent")
		}
	default:
		return errUnknownKey
	}
	return err
}

func parseBool(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off", "":
		return false, nil
	}
	n, err := strconv.ParseInt(value, 0, 64)
	if err != nil {
		return false, errors.New("choose true or false")
	}
	return n != 0, nil
}
