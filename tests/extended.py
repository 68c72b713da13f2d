"""Slow tests that have a quicker twin. They run under `make test-all`, so that CI stays short."""

# Stories that CI tells on paper. These files' other tests use the real API server in any case.
TOLD_ON_PAPER = ("cleanup", "gang", "life", "ownership", "pools", "services", "suspension")
BY_NAME = {
    "test_a_chain_of_200_and_a_fan_in_of_200_are_woken_by_events",
    "test_a_cluster_that_stays_serves_kubectl_and_keeps_its_jobs",
    "test_a_job_ends_whatever_someone_writes_into_its_status",
    "test_a_night_on_which_a_step_fails_raises_the_alarm",
    "test_a_run_that_is_cut_short_lets_its_pod_save_and_keeps_the_claim",
    "test_a_trial_in_one_namespace_leaves_the_old_operator_alone",
    "test_ctrl_c_in_python_waits_for_pods_and_a_second_one_kills_them",
    "test_jax_where_there_are_no_user_namespaces",
    "test_new_keys_lock_out_a_leaked_kubeconfig_and_keep_the_objects",
    "test_pytorch_under_plain_python",
    "test_pytorch_under_torchrun_forms_one_group_of_two_times_four",
    "test_sigterm_in_python_leaves_the_block_in_the_same_way",
    "test_tensorflow_with_a_parameter_server",
    "test_the_next_run_keeps_the_claim_of_one_that_was_killed",
    "test_with_its_output_closed_a_run_says_the_rest_on_standard_error",
    "test_two_at_once_share_nothing_and_leave_nothing",
}


def is_extended(item):
    world = getattr(item, "callspec", None) and item.callspec.params.get("world")
    twin = world == "real" and item.path.stem.removeprefix("test_") in TOLD_ON_PAPER
    return twin or item.originalname in BY_NAME
