"""`penchant train similar`"""
