package engine

import (
	"regexp"
	"strings"
)

// S3 quotes the request in some of its errors, and Lance passes those on whole. On Azure, a URL can hold a signature.
var quotedToken = regexp.MustCompile(`(?i)(x-amz-security-token:|<Token-\d+>|<CanonicalRequestBytes>)[^<\n]*|([?&]sig=)[^&\s]*`)

func redact(text string, secrets []string) string {
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, "[secret]")
	}
	return quotedToken.ReplaceAllString(text, "$1$2[secret]")
}

// hide keeps the current job's secrets out of the lines that follow.
func (l *lineLog) hide(secrets []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.secrets = secrets
}

func (l *lineLog) redact(text string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return redact(text, l.secrets)
}
