package shape

// Every threshold is here, with its reason. Times are in seconds.
const (
	// Near is how far ahead the present rate is the best guess, so that past days are not worth a look.
	Near = hour

	// Whether there is a shape.
	FewestDays  = 2    // one day cannot show that anything repeats
	leastSkill  = 0.1  // share of the error that the other six days must take away; bursts and drift score below 0
	leastSwing  = 0.02 // mean distance of an hour's root from its day's; less is flat
	mostUnknown = 0.1  // share of the present traffic that may come from partitions whose past is unknown

	// The arrivals to expect.
	lastWeekShare = 0.6       // of the usual rate; the rest is the median day's
	spikeHours    = 6         // either side of an hour, that must be high too for it to be more than a spike
	presentFades  = hour / 2  // the last minutes' difference from the last hour
	leastFade     = hour / 2  // the last hour's difference from the usual lasts as the week's own did, but this long at least
	mostFade      = 12 * hour // and this long at most
	dayFades      = 24 * hour // the last day's difference from the usual
	fadeLag       = 2         // hours apart, at which differences are compared to learn how long an hour's lasts
	dayLag        = 12        // and how much of a day's carries on
	mostLevel     = 3.0       // times the usual; the ratio to a quiet hour says little of a busy one
	unseenDay     = 0.05      // share by which a day may lie outside all of a week's; more with fewer days

	// What is unusual.
	grownBy      = 1.4       // times the usual, over the last two days: more than weekdays exceed the week
	surgeFactor  = 2.0       // times the usual rate
	beyondOthers = 1.25      // and times the second busiest day's, as weekends differ
	usualBursts  = 0.9       // quantile of all hours that stands for that day, where there is no shape
	peakBuildsIn = 18 * hour // a daily backlog began within this
	peakShifts   = hour / 2  // and may begin this much later on another day
)
