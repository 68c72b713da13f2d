"""One reconciler for jobs and one for schedules. Each observes, plans and applies."""
