// Package view holds the JSON that describes streams and the cluster, which the
// command line's --json and HTTP both give. Its names are promises to scripts.
package view
