// Kubectl-sysreel is a kubectl plugin that traces pods. It starts a short-lived pod on each node
// that has a target, and shows their recordings as one trace. docs/kubernetes.md describes it.
//
// It is a module of its own, so that sysreel itself does not depend on Kubernetes.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/klog/v2"

	"sysreel/internal/cli"
	"sysreel/internal/output"
)

// failed is the exit status for the plugin's own errors, as for sysreel's.
const failed = 125

const imageVariable = "SYSREEL_IMAGE"

// options are the plugin's own flags.
type options struct {
	kube *genericclioptions.ConfigFlags

	selector, fieldSelector string
	all, allNamespaces      bool
	containers              []string

	image, tracerNamespace string
	pullSecrets            []string
	privileged             bool
	startTimeout, lease    time.Duration
}

func (o *options) register(fs *pflag.FlagSet) {
	fs.SortFlags = false
	fs.StringVarP(&o.selector, "selector", "l", "", "take the pods whose labels match a `QUERY` such as app=web")
	fs.StringVar(&o.fieldSelector, "field-selector", "", "take the pods whose fields match a `QUERY` such as spec.nodeName=node-1")
	fs.BoolVar(&o.all, "all", false, "take all pods of the namespace")
	fs.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "apply the selectors to every namespace")
	fs.StringArrayVarP(&o.containers, "container", "c", nil, "take only the containers whose name matches `GLOB`")
	fs.StringVar(&o.image, "image", "", "run sysreel from this `IMAGE` (default $"+imageVariable+")")
	fs.StringArrayVar(&o.pullSecrets, "image-pull-secret", nil, "pull the image with the secret `NAME`")
	fs.StringVar(&o.tracerNamespace, "tracer-namespace", "", "start the tracing pods in `NAMESPACE`, and not in kubectl's")
	fs.BoolVar(&o.privileged, "privileged", false, "make the tracing pods privileged, where a few capabilities are not enough")
	fs.DurationVar(&o.startTimeout, "start-timeout", 2*time.Minute, "give a node up if its tracing pod has not started after this `TIME`")
	fs.DurationVar(&o.lease, "lease", time.Minute, "have the cluster remove the pods this `TIME` after the plugin was last heard of, and give up a node that is silent so long")

	// -s is sysreel's summary, and so cannot be kubectl's --server.
	var kubectl pflag.FlagSet
	o.kube = genericclioptions.NewConfigFlags(true)
	o.kube.AddFlags(&kubectl)
	kubectl.VisitAll(func(f *pflag.Flag) {
		if f.Name != "namespace" {
			f.Shorthand = ""
		}
		f.Hidden = f.Name != "namespace" && f.Name != "context" && f.Name != "kubeconfig"
		fs.AddFlag(f)
	})
}

func (o *options) check() error {
	const leastLease = 3 * time.Second
	switch o.image = cmp.Or(o.image, os.Getenv(imageVariable)); {
	case o.image == "":
		// A default would have nodes run, with great power, whatever holds that name in some registry.
		return fmt.Errorf("no image: build one with make image, push it to a registry of yours, and name it with --image or $%s", imageVariable)
	case o.lease < leastLease:
		return fmt.Errorf("--lease %v: want at least %v", o.lease, leastLease)
	case o.startTimeout <= 0:
		return fmt.Errorf("--start-timeout %v: want a time such as 2m", o.startTimeout)
	}
	return nil
}

// consumer reads what the nodes send, to its end or until it has seen enough. It returns an exit status.
type consumer func(nodes []*node) int

// fleetCommand returns a command that runs one of sysreel's on the nodes. define adds the command's
// own flags, and returns what makes its consumer once those are parsed.
func fleetCommand(status *int, name, short, example string, define func(*pflag.FlagSet) func(*cli.Remote) (consumer, error)) *cobra.Command {
	words := strings.Fields(name)
	cmd := &cobra.Command{Use: words[len(words)-1] + " [POD | TYPE/NAME]... [flags]", Short: short, Example: example, Args: cobra.ArbitraryArgs}
	var o options
	o.register(cmd.Flags())
	prepare := define(cmd.Flags())
	remote := cli.NewRemote(cmd.Flags(), words...)
	cmd.RunE = func(_ *cobra.Command, names []string) error {
		args, err := remote.Args()
		if err = cmp.Or(err, o.check()); err != nil {
			return err
		}
		consume, err := prepare(remote)
		if err == nil {
			*status, err = run(&o, names, args, consume)
		}
		return err
	}
	return cmd
}

func rootCommand(status *int) *cobra.Command {
	root := &cobra.Command{
		Use: "kubectl-sysreel", Short: "Trace the pods of a cluster through eBPF, with nothing installed in it",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl sysreel"},
		SilenceErrors: true, SilenceUsage: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	trace := fleetCommand(status, "trace", "Show the syscalls of pods, from all their nodes, as one trace",
		"  kubectl sysreel trace deploy/web --errno ENOENT --timeout 30s\n  kubectl sysreel trace -l app=web --digest=files,net", defineTrace)
	trace.AddCommand(fleetCommand(status, "trace record", "Save a recording of each node, for sysreel trace -i",
		"  kubectl sysreel trace record deploy/web -o web --timeout 1m\n  sysreel trace -i web", defineRecord))
	root.AddCommand(trace,
		fleetCommand(status, "stuck", "Say what the processes of pods are blocked in", "  kubectl sysreel stuck pod/web-7d9", defineStuck),
		&cobra.Command{
			Use: "role", Short: "Print the Role that a user of this plugin needs", Args: cobra.NoArgs,
			Example: "  kubectl sysreel role | kubectl apply -n shop -f -",
			RunE:    func(cmd *cobra.Command, _ []string) error { return printRole(cmd.OutOrStdout()) },
		})
	return root
}

func main() {
	// Whatever client-go logs also comes back as an error, and would break into the trace.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	var status int
	if err := rootCommand(&status).Execute(); err != nil {
		status = cli.Status(err)
	}
	os.Exit(status)
}

// run takes a fleet from its start to its removal. The first signal ends the trace, which is
// then written whole. The second breaks it off.
func run(o *options, names, args []string, consume consumer) (int, error) {
	// Otherwise a closed stdout would end us before the pods are removed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	broken, breakOff := context.WithCancel(context.Background())
	defer breakOff()
	ending, end := context.WithCancel(broken)
	defer end()
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		<-signals
		end()
		<-signals
		breakOff()
		signal.Stop(signals)
	}()

	f, err := newFleet(ending, o, names)
	if err != nil {
		return failed, err
	}
	defer f.remove()
	if err := f.start(ending); ending.Err() != nil {
		return failed, errors.New("interrupted before the trace began")
	} else if err != nil {
		return failed, err
	}
	defer f.disconnect()
	if err := f.connect(broken, ending, args); err != nil {
		return failed, err
	}
	return consume(f.nodes), nil
}

// say prints a message of the plugin's own, which may quote a node or the API server.
func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, output.OwnPrefix+output.Visible(fmt.Sprintf(format, args...)))
}
