// Package demo is `octrail demo`: a real server, a simulated fleet and a few
// queries, in a directory that is removed afterwards.
//
// Everything goes through the public client and a loopback port, so what it
// shows is what a user would get. Every answer is compared with a brute-force
// scan, and a difference is an error.
package demo
