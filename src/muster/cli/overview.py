"""The text of `muster --help`. Loading the argument parser would take ten times as long."""

OVERVIEW = """\
Run jobs to completion, on Kubernetes or on this machine.

On this machine:
  run         Run jobs on a throwaway cluster, and show their output
  local       Keep a cluster, for use with kubectl

Look at jobs:
  list        Show the jobs and schedules of every kind in one table
  why         Say why a job is where it is, and what to try next
  logs        Print the output of a job's replicas, merged and labelled
  stacks      Show where a job's ranks stand, grouped by their stacks
  wait        Wait for jobs to end
  nodes       Rank nodes by the failures and disruptions that began on them

Act on jobs:
  submit      Send jobs and schedules to a cluster
  suspend     End a job's pods, or hold a schedule, until it is resumed
  resume      Let a suspended job or schedule go on
  restart     Restart a live job's replicas together, at no charge
  rerun       Run a copy of a finished job, or a chain from its failed step
  delete      Delete jobs or schedules, with all that they own
  trigger     Run a schedule now

Without a cluster:
  validate    Check manifests
  render      Print the objects that jobs would create
  convert     Rewrite an old manifest, a Job or a CronJob
  schedule    Print the coming run times of a schedule
  completion  Print a script that completes commands, flags and names

Administer:
  install     Install or upgrade Muster
  doctor      Check a cluster, and say what to do about each finding
  uninstall   Remove the operator, and keep jobs, pods and CRDs
  release     Take Muster's finalizer off pods and jobs that are stuck
  manifests   Print what a cluster needs, for kubectl apply
  operator    Run the controller

Examples:
  muster run job.yaml
  muster submit job.yaml --follow
  muster why NAME

`muster COMMAND --help` has a command's flags, and `muster --version` the version."""
