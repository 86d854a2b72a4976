"""What the names of logged values mean."""



def higher_is_better(key: str) -> bool:
    return key.endswith(("accuracy", "sum_rate", "effective_rank", "min_relative_gap"))
