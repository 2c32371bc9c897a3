package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func unpack(t *testing.T, archive []byte) map[string][]byte {
	files := map[string][]byte{}
	for r := tar.NewReader(bytes.NewReader(archive)); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		must(t, err)
		files[header.Name], err = io.ReadAll(r)
		must(t, err)
	}
}

func TestEachArchitectureHasItsTree(t *testing.T) {
	arches, trees := []string{"amd64", "arm64"}, []string(nil)
	for _, arch := range arches {
		dir := t.TempDir()
		must(t, os.MkdirAll(filepath.Join(dir, "usr/bin"), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, "usr/bin/sysreel"), []byte(arch), 0o700))
		trees = append(trees, arch+"="+dir)
	}
	var archive, again bytes.Buffer
	for _, w := range []io.Writer{&archive, &again} {
		must(t, pack(w, "localhost/sysreel:1", []string{"sysreel"}, trees))
	}
	if !bytes.Equal(archive.Bytes(), again.Bytes()) {
		t.Error("the same trees gave other bytes")
	}
	files := unpack(t, archive.Bytes())
	blob := func(d oci.Descriptor) []byte {
		data := files["blobs/sha256/"+d.Digest.Encoded()]
		if digest.FromBytes(data) != d.Digest || int64(len(data)) != d.Size {
			t.Fatalf("no blob for %+v", d)
		}
		return data
	}
	var top, index oci.Index
	must(t, json.Unmarshal(files["index.json"], &top))
	must(t, json.Unmarshal(blob(top.Manifests[0]), &index))
	for i, arch := range arches {
		var manifest oci.Manifest
		var config oci.Image
		must(t, json.Unmarshal(blob(index.Manifests[i]), &manifest))
		must(t, json.Unmarshal(blob(manifest.Config), &config))
		packed, err := gzip.NewReader(bytes.NewReader(blob(manifest.Layers[0])))
		must(t, err)
		layer, err := io.ReadAll(packed)
		must(t, err)
		if index.Manifests[i].Platform.Architecture != arch || config.Architecture != arch ||
			config.RootFS.DiffIDs[0] != digest.FromBytes(layer) || string(unpack(t, layer)["usr/bin/sysreel"]) != arch {
			t.Errorf("%s: got %+v", arch, config)
		}
	}
}
