package test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A recipe is commands of docs/recipes.md, and what the last of them must answer.
type recipe struct {
	commands []string
	answer   string
}

var recipes = []recipe{
	{[]string{"sudo sysreel stuck 1234"}, `read\(fd: 0<pipe:`},
	{[]string{"sudo sysreel trace -p 1234"}, `read\(fd: 0<pipe:(?s:.*)"settings.conf"`},
	{[]string{deadlockRecipe}, `read\(fd: 0<pipe:`},
	{[]string{"sudo sysreel trace --digest=files -- make"}, `settings\.conf`},
	{[]string{"sudo sysreel trace --errno ENOENT,EACCES -- make"}, `"settings.conf".* ENOENT`},
	{[]string{"sudo sysreel trace --why -Z -- make"}, `"settings.conf".* ENOENT.*\n +why: settings.conf does not exist`},
	{[]string{
		"sudo sysreel trace record --why --env -o works.reel -- make",
		"sudo sysreel trace record --why --env -o fails.reel -- make",
		"sysreel diff works.reel fails.reel",
	}, `^call +patient: open\w* \S*settings.conf: succeeds in A, fails with ENOENT in B\n +why: settings.conf does not exist`},
	{[]string{"sudo sysreel trace --digest=time -k -p 1234"}, `patient/\d+ (?s:.*)% +nanosleep +timed out +\S`},
	{[]string{
		"sudo sysreel trace record -k -o slow.reel -p 1234",
		"sysreel trace -i slow.reel --digest=time --format=flamegraph -o wall.html",
		"sysreel trace -i slow.reel --digest=time --format=perfetto -o slow.pftrace",
	}, `\["nanosleep","\[time\]"(?s:.*)blocked: nanosleep`},
	{[]string{"sudo sysreel trace --digest=time -- make"}, `Critical path(?s:.*) patient now`},
	{[]string{"sudo sysreel trace -s --histogram -p 1234"}, `p99(?s:.*)nanosleep +1 `},
	{[]string{"sudo sysreel trace --duration 10 -k -p 1234"}, `nanosleep\(.*\n.*/patient`},
	{[]string{"sudo sysreel record -g -p 1234", "sysreel report"}, `\d%.* patient `},
	{[]string{"sudo sysreel trace --digest=fds -k --interval 1m -p 1234"}, ` 1  TCP +socket +patient/\d+ (?s:.*)/patient`},
	{[]string{"sudo sysreel trace --digest=net -p 1234"}, `127\.0\.0\.1:\d+`},
	{[]string{"sudo sysreel trace --requests --tls -p 1234"}, `http  → 127\.0\.0\.1:\d+ +GET /missing += 404`},
	{[]string{"sudo sysreel trace --digest=requests --tls -p 1234"}, `^ +2 +0 .* GET /small$`},
	{[]string{"sudo sysreel trace --container 3f9a --digest=exec,files,net"}, `patient now`},
	{[]string{"sudo sysreel trace --container 3f9a -e execve,connect"}, `execve\(.*"patient", "now"(?s:.*)connect\(`},
	{[]string{"sudo sysreel trace --pod shop/web-7d9 --failure"}, `(?s:\[shop/web-7d9/app\] patient/[^\n]*"settings.conf".*){2}`},
	{[]string{
		"sudo sysreel trace record --keep 64M --trigger ENOENT -o incident.reel -p 1234",
		"sysreel trace -i incident.reel --format=html -o incident.html",
	}, `settings\.conf`},
}

func TestEveryRecipeIsTested(t *testing.T) {
	begin(t, needHost)
	var documented, tested []string
	for _, m := range regexp.MustCompile(`(?m)^    (.*)`).FindAllStringSubmatch(read("../docs/recipes.md"), -1) {
		documented = append(documented, m[1])
	}
	for _, r := range recipes {
		tested = append(tested, r.commands...)
	}
	if diff := cmp.Diff(documented, tested); diff != "" {
		t.Errorf("-documented +tested:\n%s", diff)
	}
}

func TestRecipes(t *testing.T) {
	for _, r := range recipes {
		t.Run(strings.TrimPrefix(r.commands[0], "sudo sysreel "), func(t *testing.T) {
			var s *scene
			if strings.Contains(r.commands[0], "--container") || strings.Contains(r.commands[0], "--pod") {
				s = beginWide(t)
			} else {
				s = begin(t, needHost)
			}
			var last *process
			for _, command := range r.commands {
				status := 0
				if strings.HasPrefix(command, "sysreel diff") {
					status = 1 // The runs differ.
				}
				last = s.cook(strings.Fields(strings.TrimPrefix(command, "sudo "))).exits(status)
			}
			s.matches(last.stdout()+last.stderr()+read(s.path("incident.html"))+read(s.path("wall.html"))+read(s.path("slow.pftrace")), r.answer)
		})
	}
}

// cook starts a command of a recipe, with the patient for the target that it names.
func (s *scene) cook(argv []string) *process {
	s.Helper()
	if slices.Contains(argv, "fails.reel") {
		s.must(os.RemoveAll(s.path("settings.conf")))
	} else if slices.Contains(argv, "works.reel") {
		s.must(os.WriteFile(s.path("settings.conf"), nil, 0o644))
	}
	switch at := slices.Index(argv, "1234"); {
	case slices.Contains(argv, "--tls"):
		return s.cookUnderTLS(argv, at)
	case at >= 0:
		patient := s.target("patient", "later")
		argv[at] = patient.id()
		if argv[1] == "stuck" {
			return s.command(argv...)
		}
		sysreel := s.command(argv...).attached()
		patient.step().exits(0)
		return sysreel
	case slices.Contains(argv, "3f9a"):
		enter := s.cgroup("docker/3f9a" + strings.Repeat("0", 60))
		sysreel := s.command(argv...).attached()
		s.command("sh", "-ec", enter+"exec patient now").exits(0)
		return sysreel.signal(syscall.SIGINT)
	case slices.Contains(argv, "--pod"):
		starts := []string{s.startsContainer("shop/web-7d9/app", 0), s.startsContainer("shop/web-7d9/app", 1)}
		sysreel := s.command(argv...).attached()
		for _, start := range starts {
			s.command("sh", "-ec", start+"exec patient now").exits(0)
		}
		return sysreel.signal(syscall.SIGINT)
	case slices.Contains(argv, "make"):
		s.must(os.WriteFile(s.path("Makefile"), []byte("all:\n\t@patient now\n"), 0o644))
	}
	return s.command(argv...)
}
