"""The slowest tests, which `make test-extended` runs. CI runs it after `make test`."""

# `make test` tells these stories on paper. The files' other tests use the real API server anyway.
TOLD_ON_PAPER = ("cleanup", "gang", "ownership", "pool", "reconcile", "services", "suspension")
BY_NAME = {
    "test_a_chain_of_200_and_a_fan_in_of_200_are_woken_by_events",
    "test_a_cluster_that_stays_serves_kubectl_and_keeps_its_jobs",
    "test_a_crash_after_any_write_leaves_a_preempted_chain_to_succeed_at_no_charge",
    "test_a_deactivated_workload_is_resumed_and_a_restart_keeps_the_quota",
    "test_a_job_ends_whatever_someone_writes_into_its_status",
    "test_a_killed_rank_costs_one_retry_and_changes_no_weight",
    "test_a_kind_that_is_taken_away_is_released_once_the_old_pods_have_stopped",
    "test_a_night_on_which_a_step_fails_raises_the_alarm",
    "test_a_production_manifest_runs_here_with_fit_and_mount",
    "test_a_refused_lease_and_a_refused_kind_are_named_and_no_pod_is_released",
    "test_a_rival_is_a_problem_only_for_the_kinds_that_it_shares",
    "test_a_restart_on_the_oldest_and_the_newest_python",
    "test_a_run_that_is_cut_short_lets_its_pod_save_and_keeps_the_claim",
    "test_a_supervised_group_restarts_in_its_pods",
    "test_a_trial_in_one_namespace_leaves_the_old_operator_alone",
    "test_a_watch_has_the_queue_column_before_any_job_is_queued_and_wait_gives_the_cause",
    "test_a_wheel_runs_a_job_outside_the_checkout",
    "test_an_elastic_job_with_a_master_and_no_bounds_trains_on_every_replica",
    "test_an_elastic_worker_finds_its_host_where_there_are_no_user_namespaces",
    "test_an_environment_without_pip_gets_one_and_only_its_own_packages",
    "test_an_old_kubernetes_is_a_problem_and_nothing_is_written",
    "test_commands_that_wait_say_so_and_go_on_waiting",
    "test_ctrl_c_in_python_waits_for_pods_and_a_second_one_kills_them",
    "test_down_waits_for_pods_and_what_they_saved_outlives_the_cache",
    "test_each_way_in_which_supervisors_go_unheard",
    "test_elastic_pytorch_takes_in_a_worker_that_is_added_midway",
    "test_generated_stories_find_a_missing_safeguard_unaided",
    "test_helm_leaves_other_crds_alone_and_deletes_none",
    "test_install_waits_until_the_kind_is_served_or_says_why_it_cannot_be",
    "test_it_works_inside_a_running_event_loop_as_in_a_notebook",
    "test_jax",
    "test_jax_where_there_are_no_user_namespaces",
    "test_jobs_end_right_across_a_crash_of_the_api_server",
    "test_kubectl_delete_on_the_manifests_leaves_the_crds_and_the_jobs",
    "test_kubeflows_own_sdk_runs_a_training_function",
    "test_leaving_local_cluster_lets_pods_save_and_keeps_their_claims",
    "test_logs_never_fill_the_disk_and_the_cluster_outlives_whatever_does",
    "test_missing_permissions_and_an_old_crd_and_the_chosen_kinds",
    "test_muster_and_the_job_controller_agree",
    "test_muster_run_lets_three_jobs_that_arrive_together_run_in_turn",
    "test_new_keys_lock_out_a_leaked_kubeconfig_and_keep_the_objects",
    "test_nodes_are_watched_once_that_is_allowed",
    "test_one_namespace_as_its_admin_and_as_a_user_with_few_rights",
    "test_over_and_back_without_losing_a_job",
    "test_parts_that_die_are_reported_and_restarted",
    "test_pytorch_under_plain_python",
    "test_pytorch_under_torchrun_forms_one_group_of_two_times_four",
    "test_runs_at_once_do_not_collide_and_no_signal_leaves_a_process",
    "test_signals_end_a_run_while_its_reader_has_paused",
    "test_sigterm_in_python_leaves_the_block_in_the_same_way",
    "test_suspending_and_resuming_a_dependent_never_lets_it_take_quota_early",
    "test_tensorflow_with_a_parameter_server",
    "test_the_jobs_in_a_folder_of_format_1_finish",
    "test_the_next_run_keeps_the_claim_of_one_that_was_killed",
    "test_the_pipeline_trains_and_skips_its_alarm",
    "test_two_at_once_share_nothing_and_leave_nothing",
    "test_with_its_output_closed_a_run_says_the_rest_on_standard_error",
    "test_worker_0_hosts_the_rendezvous_although_its_name_resolves_late",
    "test_xgboost",
    "test_xgboost_trains_although_its_master_starts_late",
}


def is_extended(item):
    chosen = item.callspec.params if hasattr(item, "callspec") else {}
    world = chosen.get("world") or chosen.get("world_before_kueue")
    on_paper = item.path.stem.removeprefix("test_") in TOLD_ON_PAPER
    twin = world == "real" and (on_paper or item.path.parent.name == "sharing")
    return twin or item.originalname in BY_NAME
