# Prometheus alerting rules for `fabtop daemon --metrics`. docs/metrics.md describes the series.
# What counts as a finding is set under [health] in fabtop's config.
groups:
  - name: fabtop
    rules:
      - alert: InfinibandNoMaster
        expr: fabtop_masters == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No subnet manager is master on the fabric of {{ $labels.instance }}"

      - alert: InfinibandSeveralMasters
        expr: fabtop_masters > 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} subnet managers are master on the fabric of {{ $labels.instance }}"

      - alert: InfinibandFault
        expr: fabtop_finding_info{severity="error", kind!~"no_master|several_masters|switch_down|missing_rail|missing_adapter"}
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.kind }} at {{ $labels.place }}"
          description: "`fabtop --attach` on {{ $labels.instance }} shows the evidence."

      - alert: InfinibandWarning
        expr: fabtop_finding_info{severity="warning", kind!~"congestion|repeated_downs|few_uplinks|uneven_cabling|swapped_rails|wrong_leaf|slow_link|bit_error_rate|fec_margin|ber_climbing|fan|power_supply"}
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.kind }} at {{ $labels.place }}"
          description: "`fabtop --attach` on {{ $labels.instance }} shows the evidence."

      - alert: InfinibandSwitchDown
        expr: fabtop_finding_info{kind="switch_down"}
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "The switch {{ $labels.place }} is gone"
          description: "`fabtop --attach check` on {{ $labels.instance }} lists the hosts that this cuts off."

      # A host that boots brings its adapters up one after the other.
      - alert: InfinibandHostLacksRail
        expr: fabtop_finding_info{kind=~"missing_rail|missing_adapter"}
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.kind }} at {{ $labels.place }}"
          description: "`fabtop --attach hosts` on {{ $labels.instance }} lists the hosts to keep large jobs off."

      - alert: InfinibandUnsteadyLink
        expr: fabtop_finding_info{kind="repeated_downs"}
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.place }} has gone down again within a day"

      # These last until somebody goes to the machine room, so they need a ticket and no page.
      - alert: InfinibandOddOneOut
        expr: fabtop_finding_info{kind=~"few_uplinks|uneven_cabling|swapped_rails|wrong_leaf|slow_link"}
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.kind }} at {{ $labels.place }}, unlike its peers"
          description: "If it is built so, `fabtop --attach mute` on {{ $labels.instance }} silences it."

      # FEC still hides these from the jobs, so there is time to plan the repair.
      - alert: InfinibandCableFailing
        expr: fabtop_finding_info{severity="warning", kind=~"bit_error_rate|fec_margin|ber_climbing"}
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The cable at {{ $labels.place }} is failing: {{ $labels.kind }}"
          description: "`fabtop --attach cables --top 10` on {{ $labels.instance }} gives its part and serial number."

      - alert: InfinibandSwitchHardware
        expr: fabtop_finding_info{kind=~"fan|power_supply"}
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.place }} has lost a spare: {{ $labels.kind }}"
          description: "`fabtop --attach inventory` on {{ $labels.instance }} gives its model and serial number."

      # Longer than the hour for which a silent device is left alone.
      - alert: FabtopPhysicalLayerUnread
        expr: fabtop_phy_link_ends{state="failed"} > 0
        for: 90m
        labels: { severity: info }
        annotations:
          summary: "fabtop on {{ $labels.instance }} cannot read the bit errors of {{ $value }} ports"
          description: "`fabtop --attach check` says why. The devices may want a VS_Key."

      # Jobs cause bursts of congestion all day. Only a root that stays in one place needs a person.
      - alert: InfinibandCongestion
        expr: fabtop_finding_info{kind="congestion"}
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "Congestion has started at {{ $labels.place }} for half an hour"

      # More than a bit error rate of 1e-12 allows at 40 Gb/s, however the health thresholds are set.
      - alert: InfinibandSymbolErrors
        expr: >-
          (increase(infiniband_switch_port_symbol_error_total[1h]) > 150)
          * on (instance, guid, port) group_left (switch, uplink) infiniband_switch_uplink_info
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanize }} symbol errors in an hour from {{ $labels.uplink }} to {{ $labels.switch }}:{{ $labels.port }}"

      - alert: InfinibandCounterSaturated
        expr: fabtop_port_saturated{counter=~"SymbolErrorCounter|PortRcvErrors|LinkDownedCounter|LinkErrorRecoveryCounter"}
        for: 1h
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.counter }} of {{ $labels.guid }}:{{ $labels.port }} is full, so new errors are unseen"
          description: "fabtop port clear {{ $labels.guid }}:{{ $labels.port }}"

      - alert: FabtopSweepFails
        expr: infiniband_exporter_collect_errors{collector="ibnetdiscover"} > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "fabtop on {{ $labels.instance }} cannot sweep its fabric"

      - alert: FabtopCountersStale
        expr: time() - fabtop_round_timestamp_seconds > 900
        labels: { severity: warning }
        annotations:
          summary: "fabtop on {{ $labels.instance }} has read no counters for {{ $value | humanizeDuration }}"

      - alert: FabtopDown
        expr: up == 0 and on (job, instance) max_over_time(fabtop_info[1d])
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "fabtop on {{ $labels.instance }} does not answer"
