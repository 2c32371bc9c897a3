// Package pages tests the HTML that sysreel writes, in Chromium and Firefox. It needs no root, and never runs in a guest.
package pages
