# The .deb and the .rpm. packaging/dist sets the variables, and runs nfpm in a
# directory that holds the same tree as the tarball, beside one named debian.
name: sysreel
arch: ${GOARCH}
version: ${VERSION}
release: 1
maintainer: ${MAINTAINER}
section: devel
priority: optional
license: Apache-2.0
description: |-
  trace Linux programs through eBPF
  sysreel shows the syscalls, kernel events and function calls of a program,
  decoded, without ever stopping it. It is one static binary, and needs a
  kernel with BTF.
rpm:
  buildhost: localhost
contents:
  - src: bin/sysreel
    dst: /usr/bin/sysreel
  - src: share/man/man1/*
    dst: /usr/share/man/man1/
  - src: share/doc/sysreel
    dst: /usr/share/doc/sysreel
    type: tree
  - src: share/bash-completion/completions/sysreel
    dst: /usr/share/bash-completion/completions/sysreel
  - src: share/fish/vendor_completions.d/sysreel.fish
    dst: /usr/share/fish/vendor_completions.d/sysreel.fish
  - src: share/zsh/site-functions/_sysreel
    dst: /usr/share/zsh/vendor-completions/_sysreel
    packager: deb
  - src: share/zsh/site-functions/_sysreel
    dst: /usr/share/zsh/site-functions/_sysreel
    packager: rpm
  - src: ../debian/changelog.gz
    dst: /usr/share/doc/sysreel/changelog.Debian.gz
    packager: deb
  - src: ../debian/lintian-overrides
    dst: /usr/share/lintian/overrides/sysreel
    packager: deb
