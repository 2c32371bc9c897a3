package test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

// liveAndReplayed runs a command under those options, and under trace record, and
// returns both traces.
func (s *scene) liveAndReplayed(options string, argv ...string) []*trace {
	s.Helper()
	if read(s.path("x")) == "" {
		s.reel(argv...).status()
	}
	live := s.json(append(strings.Fields(options), argv...)...)
	live.status()
	return []*trace{live.trace().whole(), s.replay("x", strings.Fields(options)...)}
}

func TestStatusQualifier(t *testing.T) {
	s := begin(t, needAnyKernel)
	for options, want := range map[string][3]int{
		"-e status=failed":                      {0, 1, 0},
		"-e status=successful":                  {1, 0, 0},
		"-e status=unfinished":                  {0, 0, 1},
		"-e status=!successful":                 {0, 1, 1},
		"--status=failed -e status=successful":  {1, 1, 0},
		"-e status=all":                         {1, 1, 1},
		"-e status=none":                        {0, 0, 0},
		"-e status=failed,unfinished --success": {0, 0, 0},
	} {
		for _, tr := range s.liveAndReplayed(options, "family", "mark", "label") {
			tr.has(want[0], "execve").has(want[1], "chdir").has(want[2], "exit_group")
		}
	}
	s.matches(s.text("-c", "-e", "status=!successful", "-e", "chdir,execve", "family", "mark", "label").exits(0).stderr(), `^ total, 1 event`, `^ +chdir +1 +1 `)
}

func TestSignalQualifier(t *testing.T) {
	s := begin(t, needAnyKernel)
	script := `trap : USR1 USR2; kill -USR1 $$; kill -USR2 $$; kill -TERM $$`
	for options, want := range map[string][3]int{
		"-e signal=none":                 {0, 0, 0},
		"-e signal=usr1":                 {1, 0, 0},
		"-e signal=!SIGUSR1":             {0, 1, 1},
		"-Z -e s=USR2 -e signals=15":     {0, 1, 1},
		"-qq --signal=SIGUSR1,term,KILL": {1, 0, 1},
	} {
		for _, tr := range s.liveAndReplayed(options, "sh", "-c", script) {
			tr.has(want[0], "type=signal signal=SIGUSR1").has(want[1], "type=signal signal=SIGUSR2").has(want[2], "type=exit signal=SIGTERM")
		}
	}
}

func TestRegexpsAmongEvents(t *testing.T) {
	s := begin(t, needAnyKernel)
	for _, list := range []string{"/^chd/,execve", "trace=/^ch.{1,2}r$,execve"} {
		for _, tr := range s.liveAndReplayed("-e "+list, "family", "mark", "label") {
			tr.has(2, "type=syscall").marks("label")
		}
	}
}

func TestQuiet(t *testing.T) {
	s := begin(t, needAnyKernel)
	// A command beside -p says for how long to trace.
	target := s.target("family", "steps", "never")
	s.matches(s.text("-e", "chdir", "-p", target.id(), "true").exits(0).stderr(), `^sysreel: attached`)
	s.matches(s.text("-q", "-e", "chdir", "-p", target.id(), "true").exits(0).stderr(), `\A\z`)
	s.matches(s.text("-q", "-e", "chdir", "true").exits(0).stderr(), `\A.*exited with 0.*\n\z`)
	s.matches(s.text("-qq", "-e", "chdir", "true").exits(0).stderr(), `\A\z`)
	s.matches(s.reel("-qq", "true").exits(0).stderr(), `\A\z`)
	s.replay("x").has(1, "type=exit")
}

func TestSetenv(t *testing.T) {
	s := begin(t, needAnyKernel)
	p := s.json("--user=nobody", "-E", "NEW=a=b", "-E", "OLD=", "-E", "GONE", "-EHOME=/x", "sh", "-c", `echo "$NEW|${OLD-unset}|${GONE-unset}|$GONER|$HOME"`)
	s.matches(p.withEnv("OLD=1", "GONE=1", "GONER=1").exits(0).stdout(), `\Aa=b\|\|unset\|1\|/x\n\z`)
}

func TestAppend(t *testing.T) {
	s := begin(t, needAnyKernel)
	for _, label := range []string{"first", "second"} {
		s.text("-A", "-o", "out", "-e", "chdir", "family", "mark", label).exits(0)
	}
	s.matches(read(s.path("out")), `(?s)"first".*"second"`)
	if info, err := os.Stat(s.path("out")); err != nil || info.Mode() != 0o600 || read(s.path("out.old")) != "" {
		t.Errorf("%v, %v, or there is an out.old", info, err)
	}
}

func TestFlagsWithoutEffectGetANote(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.reel("family", "mark", "label").exits(0)
	for options, note := range map[string]string{
		"-ff -o out":                   `-ff makes no file for each process: all are in out`,
		"-o |cat":                      `writes a file of that name.*-o >\(cat\)`,
		"--max-summary 3":              `--max-summary has no effect`,
		"-c --clock=wall":              `--clock has no effect without the lines`,
		"--format=json -T":             `^\{"type":"note".*--time has no effect`,
		"--no-inherit":                 `--no-inherit has no effect`,
		"--syscalls=false -Z":          `no syscalls are selected, so the filters on results`,
		"-A":                           `has no effect without -o FILE`,
		"-k --call-graph=none":         `--stack-trace has no effect`,
		"--show-on-off-events":         `has no effect without --switch-on`,
		"-f -o out -S --max-summary 3": `\A\z`,
	} {
		s.matches(s.text(append(strings.Fields(options), "-i", "x")...).exits(0).stderr(), note)
	}
	s.matches(s.text("--sched", "-e", "chdir", "true").exits(0).stderr(), `\Asysreel: --sched has no effect without a summary`)
}

func TestStraceFlagsThatCannotWorkGetAHint(t *testing.T) {
	s := begin(t, needAnyKernel)
	for options, hint := range map[string]string{
		"-e inject=read:error=EIO true": `never changes what a program does`,
		"--inject=read:error=EIO true":  `never changes what a program does`,
		"-e read=3 true":                `--string-limit`,
		"-e write=all true":             `--string-limit`,
		"-c -S calls true":              `sorted by total time`,
		"-cStime true":                  `sorted by total time`,
		"-a 40 true":                    `args_alignment`,
		"-e status=lucky true":          `"lucky" is not a status`,
		"-e signal=FOO true":            `"FOO" is not a signal`,
		"-E =1 true":                    `NAME=VALUE`,
		"record -A true":                `nothing can be added`,
		"-A --format=html -o page true": `nothing can be added`,
	} {
		s.text(strings.Fields(options)...).refuses(hint)
	}
}

func TestUserByNumber(t *testing.T) {
	s := begin(t, needAnyKernel)
	for user, want := range map[string]string{"54321": "54321 54321 unset", "54321:777": "54321 777 unset", fmt.Sprint(nobody): `65534 65534 nobody`} {
		s.matches(s.json("--user", user, "sh", "-c", `echo $(id -u) $(id -G) ${USER-unset}`).withEnv("USER=root").exits(0).stdout(), `^`+want+`$`)
	}
	s.text("--user", "4294967295", "true").refuses(`no such user`)
}

// nssModule knows one user, who is in one more group.
const nssModule = `
#include <nss.h>
#include <pwd.h>
#include <string.h>
static const struct passwd remote = { "remote", "x", 54322, 54323, "", "/home/remote", "/bin/sh" };
enum nss_status _nss_fake_getpwnam_r(const char *name, struct passwd *p) { *p = remote; return !strcmp(name, "remote"); }
enum nss_status _nss_fake_getpwuid_r(uid_t uid, struct passwd *p) { *p = remote; return uid == remote.pw_uid; }
enum nss_status _nss_fake_initgroups_dyn(const char *name, gid_t group, long *start, long *size, gid_t **groups)
{
	(*groups)[(*start)++] = 54324;
	return NSS_STATUS_SUCCESS;
}
`

func TestUserThatOnlyNSSKnows(t *testing.T) {
	s := begin(t, needHost)
	s.must(os.WriteFile(s.path("nss.c"), []byte(nssModule), 0o644))
	s.must(os.WriteFile(s.path("nsswitch.conf"), []byte("passwd: files fake\ngroup: files fake\n"), 0o644))
	s.command("clang-19", "-w", "-shared", "-fPIC", "-o", "libnss_fake.so.2", "nss.c").exits(0)
	withNSS := func(p *process) *process {
		return p.withEnv("LD_LIBRARY_PATH=" + s.dir).withMounts(`mount -n --bind nsswitch.conf /etc/nsswitch.conf; exec "$@"`)
	}
	for _, user := range []string{"remote", "54322"} {
		p := withNSS(s.json("--user", user, "sh", "-c", `echo $USER $HOME; cat /proc/self/status`))
		s.matches(p.exits(0).stdout(), `^remote /home/remote$`, `^Uid:\t54322\t`, `^Gid:\t54323\t`, `^Groups:\t54323 54324`)
	}
	// -u narrows -p, so it selects the target only if the name has been found.
	target := s.command("family", "steps", "label")
	target.cmd.SysProcAttr.Credential = &syscall.Credential{Uid: 54322, Gid: 54323}
	target.start().says("ready")
	sysreel := withNSS(s.json("-u", "remote", "-p", target.id())).attached()
	target.step().exits(0)
	sysreel.finish().marks("label")
}
