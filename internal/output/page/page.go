// Package page joins markup, style, scripts and data into one HTML file that loads nothing.
//
// The data is JSON, which the scripts turn into text nodes and never into markup. The
// content security policy forbids every other script and style.
package page

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
)

// Source is a folder with page.html, page.css and scripts. page.html has the places
// {{policy}}, {{style}}, {{data}} and {{script}}.
type Source struct {
	Files  fs.FS
	Folder string
	// Scripts are joined in this order, and share one scope.
	Scripts []string
}

// Write writes the page with its data.
func (s Source) Write(w io.Writer, data any) error {
	var texts []string
	for _, name := range append([]string{"page.html", "page.css"}, s.Scripts...) {
		text, err := fs.ReadFile(s.Files, path.Join(s.Folder, name))
		if err != nil {
			return err
		}
		texts = append(texts, string(text))
	}
	style, script := texts[1], `"use strict";`+"\n"+strings.Join(texts[2:], "\n")
	// Marshal escapes <, > and &, so nothing in the data can end its element.
	encoded, err := json.Marshal(data)
	if err != nil {
		return fmt.Errorf("encode the page: %w", err)
	}
	policy := fmt.Sprintf("default-src 'none'; img-src data:; style-src '%s'; script-src '%s'", hash(style), hash(script))
	_, err = strings.NewReplacer("{{policy}}", policy, "{{style}}", style, "{{script}}", script, "{{data}}", string(encoded)).WriteString(w, texts[0])
	return err
}

func hash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
