package promclient

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/prometheus/common/model"
)

// Config names a Prometheus, or anything that serves its query API.
type Config struct {
	// URL comes from ParseURL.
	URL *url.URL
	// TokenFile holds a bearer token. It is read for each question, so it may rotate.
	TokenFile string
	// Labels pick one Kafka cluster's series. Each name has passed CheckLabel.
	Labels map[string]string
}

// ParseURL never quotes the text, which may hold a password.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Contains(u.Path, "@"):
		return nil, errors.New("write it as http://HOST:PORT or https://HOST:PORT, and percent-encode any password in it")
	case u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("it must end before any ? or #")
	case strings.Contains(u.Path+"/", "/api/v1/"):
		return nil, errors.New("it must end before /api/v1, which lagquery adds")
	}
	return u, nil
}

// CheckLabel refuses a name that a selector could not hold, or that each question sets.
func CheckLabel(name string) error {
	switch name {
	case model.MetricNameLabel, groupLabel, topicLabel, partitionLabel:
		return fmt.Errorf("lagquery sets %s itself: remove it", name)
	}
	if !model.LegacyValidation.IsValidLabelName(name) {
		return fmt.Errorf("%q is not a label's name: use letters, digits and _, and write name: value", name)
	}
	return nil
}
