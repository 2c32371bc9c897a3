package engine

import (
	"context"
	"os"
	"syscall"
	"time"

	"sysreel/internal/host/target"
)

// Command is a program to run and trace. The zero value is none.
type Command struct {
	Argv []string
	// User is the name or id of the user to run it as, or "" for ourselves.
	User string
	// Env changes its environment: NAME=VALUE sets a variable, and NAME removes one.
	Env []string
}

// find returns nil if there is no command.
func (c *Command) find() (_ *target.Command, err error) {
	if len(c.Argv) == 0 {
		return nil, nil
	}
	var user *target.User
	if c.User != "" {
		if user, err = target.LookupUser(c.User); err != nil {
			return nil, &FieldError{Field: "User", Err: err}
		}
	}
	command, err := target.NewCommand(c.Argv, user)
	if err == nil {
		command.Setenv(c.Env)
	}
	return command, err
}

// run is the life cycle that every live run has. The command is not tied to it: it
// may end before the run does, or long after.
type run struct {
	command *target.Command // or nil

	exited  chan struct{} // nil without a command
	status  int
	waitErr error

	done chan struct{}
	err  error
}

// begin calls work in the background, once the command has started. work's context
// ends with ctx, or after limit unless that is 0, or with the command if
// endsWithCommand is set.
func (r *run) begin(ctx context.Context, limit time.Duration, endsWithCommand bool, work func(context.Context) error) {
	ctx, cancel := context.WithCancel(ctx)
	if r.command != nil {
		r.exited = make(chan struct{})
		go func() {
			r.status, r.waitErr = r.command.Wait()
			if close(r.exited); endsWithCommand {
				cancel()
			}
		}()
	}
	r.done = make(chan struct{})
	go func() {
		defer close(r.done)
		defer cancel()
		if limit > 0 {
			defer time.AfterFunc(limit, cancel).Stop()
		}
		r.err = work(ctx)
	}()
}

// Done is closed when the output is complete or has failed. It is nil before Start.
func (r *run) Done() <-chan struct{} { return r.done }

// Err returns why the run failed, once Done is closed.
func (r *run) Err() error { return r.err }

// Launches reports whether the run has a command.
func (r *run) Launches() bool { return r.command != nil }

// CommandDone is closed when the command has ended. It is nil if there is none.
func (r *run) CommandDone() <-chan struct{} { return r.exited }

// CommandExiting reports whether the command has begun to exit. A large process can take long to finish that.
func (r *run) CommandExiting() bool { return r.command.Exiting() }

// CommandStatus returns the command's exit status, once CommandDone is closed. It is
// 128+N if signal N ended the command.
func (r *run) CommandStatus() (int, error) { return r.status, r.waitErr }

// CommandIgnores reports whether the command ignores a signal now.
func (r *run) CommandIgnores(sig syscall.Signal) bool { return r.command.Ignores(sig) }

// Signal sends a signal to the command, unless that has ended.
func (r *run) Signal(sig os.Signal) { r.command.Signal(sig) }
